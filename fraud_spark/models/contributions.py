"""How much each source column adds to a row's score, on the model's own scale."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from fraud_spark.models.base import Predictor
from fraud_spark.models.scorer import Scorer

Typical = Mapping[str, float | str | None]


def contributions(
    scorer: Scorer, typical: Typical, exact: bool = False
) -> Callable[[pa.RecordBatch], np.ndarray]:
    """A function from rows to a matrix with a column for each of `scorer.columns`.

    The model's own terms are summed back through the encoding. Where it has none, or a step
    mixes the columns as PCA does, each gets the change in the margin when it alone is made typical.
    `exact` asks trees for SHAP values, which cost about a hundred times their path contributions.
    """
    texts = set(scorer.categories)
    cells = [
        pa.array([typical.get(name)], pa.string() if name in texts else pa.float32())
        for name in scorer.columns
    ]
    usual = pa.record_batch(cells, scorer.columns)
    if not is_additive(scorer, usual):
        return _by_replacement(scorer, usual)
    prepared, precision = scorer.prepared(usual), scorer.predictor.precision
    terms = scorer.predictor.terms(prepared.matrix(precision)[0], exact)
    owner = np.array(prepared.sources(scorer.columns))[:, None] == np.array(scorer.columns)
    return lambda rows: terms(scorer.prepared(rows).matrix(precision)) @ owner


def is_additive(scorer: Scorer, row: pa.RecordBatch) -> bool:
    """Whether the model has terms of its own, each of which belongs to one input column."""
    if scorer.members or type(scorer.predictor).terms is Predictor.terms:
        return False
    return scorer.prepared(row).sources(scorer.columns) is not None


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
