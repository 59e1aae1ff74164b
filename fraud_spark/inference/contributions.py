"""How much each source column adds to a row's score, on the model's own scale."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from fraud_spark.inference.pipeline import PipelineModel, member_column
from fraud_spark.inference.predictors.base import Predictor
from fraud_spark.inference.predictors.voting import BlendModel

Typical = Mapping[str, float | str | None]
_NOISE = 1e-5
"""What single precision leaves of a sum of log-odds that should be 0."""


def contributions(
    pipeline: PipelineModel, typical: Typical, exact: bool = False
) -> Callable[[pa.RecordBatch], np.ndarray]:
    """A function from rows to a matrix with a column for each of `pipeline.columns`.

    The model's own terms are summed back through the encoding, and a member's through its own
    contributions. Where it has none, or a step mixes the columns as PCA does, each gets the change
    in the margin when it alone is made typical.
    `exact` asks trees for SHAP values, which cost about a hundred times their path contributions.
    """
    if pipeline.code_features:
        return _through_codes(pipeline, typical, exact)
    usual = _as_row(pipeline, typical)
    if not is_additive(pipeline, usual):
        return _by_replacement(pipeline, usual)
    typical_row, precision = pipeline.transform(usual), pipeline.predictor.precision
    terms = pipeline.predictor.terms(typical_row.matrix(precision)[0], exact)
    names = _term_sources(pipeline)
    owner = np.array(typical_row.sources(names))[:, None] == np.array(names)
    members = [(m.columns, _share_term(pipeline, m, typical, usual)) for m in pipeline.members]

    def by_column(rows: pa.RecordBatch) -> np.ndarray:
        by_source = terms(pipeline.transform(rows).matrix(precision)) @ owner
        direct, of_members = np.hsplit(by_source, [len(pipeline.columns)])
        for term, (columns, share) in zip(of_members.T, members, strict=True):
            direct[:, [*map(names.index, columns)]] += share(rows, term)
        return direct

    return by_column


def with_typical_codes(pipeline: PipelineModel, typical: Typical) -> Typical:
    return pipeline.with_codes(_as_row(pipeline, typical)).to_pylist()[0]


def _as_row(pipeline: PipelineModel, typical: Typical) -> pa.RecordBatch:
    texts = set(pipeline.categories)
    cells = [
        pa.array([typical.get(name)], pa.string() if name in texts else pa.float32())
        for name in pipeline.columns
    ]
    return pa.record_batch(cells, pipeline.columns)


def _through_codes(
    pipeline: PipelineModel, typical: Typical, exact: bool
) -> Callable[[pa.RecordBatch], np.ndarray]:
    """A code feature's term goes to its sources, in equal parts."""
    codes, inner = pipeline.code_features, pipeline.after_codes()
    sources = {feature.name: feature.sources for feature in codes.features} if codes else {}
    owner = np.array([np.isin(pipeline.columns, sources.get(n, [n])) for n in inner.columns])
    shares = owner / owner.sum(axis=1, keepdims=True)
    terms = contributions(inner, with_typical_codes(pipeline, typical), exact)
    return lambda rows: terms(pipeline.with_codes(rows)) @ shares


def is_additive(pipeline: PipelineModel, row: pa.RecordBatch) -> bool:
    """Whether the model has terms of its own, each of which belongs to one input or member."""
    pipeline, row = pipeline.after_codes(), pipeline.with_codes(row)
    has_terms = type(pipeline.predictor).terms is not Predictor.terms
    return has_terms and pipeline.transform(row).sources(_term_sources(pipeline)) is not None


def _term_sources(pipeline: PipelineModel) -> list[str]:
    return [*pipeline.columns, *map(member_column, range(len(pipeline.members)))]


def _share_term(
    pipeline: PipelineModel, member: PipelineModel, typical: Typical, usual: pa.RecordBatch
) -> Callable[[pa.RecordBatch, np.ndarray], np.ndarray]:
    """A function from rows and a member's term in each to its columns' parts of that term."""
    parts_of = contributions(member, typical)
    if not (isinstance(pipeline.predictor, BlendModel) and member.predictor.unit == "log-odds"):
        return lambda rows, term: _rescale(parts_of(rows), term)
    of_usual = parts_of(usual).astype(float)

    def in_proportion(rows: pa.RecordBatch, term: np.ndarray) -> np.ndarray:
        """The factor is the member's weight times a slope of its calibration, so it is bounded."""
        parts = parts_of(rows) - of_usual
        total = parts.sum(axis=1)
        factor = np.divide(term, total, out=np.zeros(len(term)), where=np.abs(total) > _NOISE)
        return parts * factor[:, None]

    return in_proportion


def _rescale(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A member's contributions, which are in its own unit, made to add up to its term in each row.

    Dividing by their sum would blow up where they cancel, so what is left over is shared by size.
    """
    sizes = np.abs(parts).sum(axis=1, keepdims=True)
    shares = np.divide(parts, sizes, out=np.zeros(parts.shape), where=sizes > 0)
    scaled = shares * np.abs(totals)[:, None]
    return scaled + np.abs(shares) * (totals - scaled.sum(axis=1))[:, None]


def _by_replacement(
    pipeline: PipelineModel, usual: pa.RecordBatch
) -> Callable[[pa.RecordBatch], np.ndarray]:
    margin, names = pipeline.model_copy(update={"calibration": None}).load(), pipeline.columns

    def changes(rows: pa.RecordBatch) -> np.ndarray:
        plain = usual.take(np.zeros(rows.num_rows, int))
        without = (
            margin(pa.record_batch([(plain if n == name else rows)[n] for n in names], names))
            for name in names
        )
        return margin(rows)[:, None] - np.column_stack(list(without))

    return changes
