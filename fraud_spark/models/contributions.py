"""How much each source column adds to a row's score, on the model's own scale."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from fraud_spark.models.scorer import Scorer

Typical = Mapping[str, float | str | None]


def contributions(
    scorer: Scorer, typical: Typical, exact: bool = False
) -> Callable[[pa.RecordBatch], np.ndarray]:
    """A function from rows to a matrix with a column for each of `scorer.columns`.

    The model's own terms are summed back through the encoding. Where a step mixes the columns,
    as PCA does, each gets the change in the margin when it alone is set to its typical value.
    `exact` asks trees for SHAP values, which cost about a hundred times their path contributions.
    """
    types = [pa.float32()] * len(scorer.numbers) + [pa.string()] * len(scorer.categories)
    cells = [
        pa.array([typical[name]], kind) for name, kind in zip(scorer.columns, types, strict=True)
    ]
    usual = pa.record_batch(cells, scorer.columns)
    prepared = scorer.prepared(usual)
    sources = prepared.sources(scorer.columns)
    if sources is None:
        return _by_replacement(scorer, usual)
    terms = scorer.predictor.terms(prepared.matrix()[0], exact)
    owner = np.array(sources)[:, None] == np.array(scorer.columns)
    return lambda rows: terms(scorer.prepared(rows).matrix()) @ owner


def _by_replacement(
    scorer: Scorer, usual: pa.RecordBatch
) -> Callable[[pa.RecordBatch], np.ndarray]:
    margin, names = scorer.model_copy(update={"calibration": None}).load(), scorer.columns

    def changes(rows: pa.RecordBatch) -> np.ndarray:
        plain = usual.take(np.zeros(rows.num_rows, int))
        without = (
            margin(pa.record_batch([(plain if n == name else rows)[n] for n in names], names))
            for name in names
        )
        return margin(rows)[:, None] - np.column_stack(list(without))

    return changes
