"""What the training rows looked like, kept in the bundle as bins that later rows are counted in."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from fraud_spark.inference.transforms.batch import casefold, level_positions
from fraud_spark.names import WEIGHT

BINS = 10
MAX_LEVELS = 1_000


class NumberProfile(BaseModel, frozen=True):
    """`shares` has a bin up to each edge, one above the last, and one for missing values."""

    edges: list[float]
    shares: list[float]
    median: float | None
    sizes: list[float]
    """The quartiles of the absolute values that are not zero."""

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> "NumberProfile":
        weights = np.ones(len(values)) if weights is None else weights
        known = np.isfinite(values)
        present, mass = values[known].astype(float), weights[known]
        edges = _edges(present, mass)
        median = next(iter(weighted_quantiles(present, mass, [0.5])), None)
        blank = cls(edges=edges, shares=[], median=median, sizes=size_quartiles(present, mass))
        shares = np.bincount(blank.bins(pa.array(values)), weights, len(edges) + 2) / weights.sum()
        return blank.model_copy(update={"shares": shares.tolist()})

    def bins(self, column: pa.Array) -> np.ndarray:
        values = column.to_numpy(zero_copy_only=False).astype(float)
        return np.where(np.isnan(values), len(self.edges) + 1, np.searchsorted(self.edges, values))


class CategoryProfile(BaseModel, frozen=True):
    """`shares` has a bin for each level, one for all other levels, and one for missing values."""

    levels: list[str]
    shares: list[float]

    @classmethod
    def of(cls, column: pa.Array, weights: np.ndarray | None = None) -> "CategoryProfile":
        weights = np.ones(len(column)) if weights is None else weights
        ranked = _ranked_levels(column)
        # A level met once may be a person's name or number, and stands for the unseen ones.
        common = ranked.filter(pc.field("counts") > 1)["values"][:MAX_LEVELS]
        blank = cls(levels=common.to_pylist(), shares=[])
        rows = np.bincount(blank.bins(column), weights, len(common) + 2)
        unseen = rows[:-2] * _unseen_shares(ranked["counts"].to_numpy(), len(common))
        rows += [*-unseen, unseen.sum(), 0]
        return cls(levels=blank.levels, shares=(rows / weights.sum()).tolist())

    @cached_property
    def _known(self) -> pa.Array:
        return pa.array(self.levels, pa.string())

    def bins(self, column: pa.Array) -> np.ndarray:
        missing = column.is_null().to_numpy(zero_copy_only=False)
        return np.where(missing, len(self.levels) + 1, level_positions(column, self._known))


class ScoreBand(BaseModel, frozen=True):
    """Scores from `min_score` up to the band before, with their share and rate in validation."""

    min_score: float
    share: float
    rate: float | None
    """None for a model that had no labels."""


class TrainingProfile(BaseModel, frozen=True):
    sampled: int
    numbers: dict[str, NumberProfile]
    categories: dict[str, CategoryProfile]
    bands: list[ScoreBand]

    @property
    def columns(self) -> dict[str, NumberProfile | CategoryProfile]:
        return {**self.numbers, **self.categories}

    @classmethod
    def of(
        cls,
        sample: pa.RecordBatch,
        numbers: Sequence[str],
        categories: Sequence[str],
        bands: list[ScoreBand],
    ) -> "TrainingProfile":
        """The rows count by their WEIGHT, where the sample has that column."""
        weights = sample_weights(sample)
        return cls(
            sampled=sample.num_rows,
            numbers={
                n: NumberProfile.of(sample[n].to_numpy(zero_copy_only=False), weights)
                for n in numbers
            },
            categories={name: CategoryProfile.of(sample[name], weights) for name in categories},
            bands=bands,
        )

    def typical(self) -> dict[str, float | str | None]:
        """An ordinary row: each column's median or commonest level, or None if mostly missing."""
        usual: dict[str, float | str | None] = {
            name: number.median if number.shares[-1] < 0.5 else None
            for name, number in self.numbers.items()
        }
        for name, category in self.categories.items():
            common = category.levels and category.shares[0] >= category.shares[-1]
            usual[name] = category.levels[0] if common else None
        return usual


def sample_weights(sample: pa.RecordBatch) -> np.ndarray:
    if WEIGHT not in sample.schema.names:
        return np.ones(sample.num_rows)
    return sample[WEIGHT].to_numpy(zero_copy_only=False).astype(float)


def size_quartiles(values: np.ndarray, weights: np.ndarray | None = None) -> list[float]:
    sized = np.isfinite(values) & (values != 0)
    mass = np.ones(sized.sum()) if weights is None else weights[sized]
    return weighted_quantiles(np.abs(values[sized]), mass, [0.25, 0.5, 0.75])


def _edges(values: np.ndarray, weights: np.ndarray) -> list[float]:
    """A value that would fill a bin gets one to itself, and the rest share the other bins evenly.

    Plain deciles would collapse on such a value, and hide whatever moves on either side of it.
    """
    distinct, inverse = np.unique(values, return_inverse=True)
    mass, edges, bins = np.bincount(inverse, weights), [], BINS
    while bins and mass.any() and mass.max() * bins >= mass.sum():
        tied = distinct[mass.argmax()]
        # The number next below 0 is subnormal, and some libraries have the processor drop those.
        edges += [min(np.nextafter(tied, -np.inf), tied - np.finfo(float).tiny), tied]
        mass[mass.argmax()], bins = 0, bins - 1
    edges += weighted_quantiles(distinct, mass, np.arange(1, bins) / bins)
    return np.unique(edges).tolist()


def _ranked_levels(column: pa.Array) -> pa.Table:
    """The `counts` of the levels whatever their case, with their commonest spelling as `values`."""
    order = [("counts", "descending"), ("values", "ascending")]
    spellings = pa.Table.from_struct_array(column.drop_null().value_counts()).sort_by(order)
    keyed = spellings.append_column("key", casefold(spellings["values"]))
    levels = keyed.group_by("key", use_threads=False).aggregate(
        [("values", "first"), ("counts", "sum")]
    )
    ranked = pa.table({"values": levels["values_first"], "counts": levels["counts_sum"]})
    return ranked.sort_by(order)


def _unseen_shares(counts: np.ndarray, kept: int) -> np.ndarray:
    """Of each kept level's rows, the share that would find it unseen but for their own count.

    Later rows had no say in the choice of levels, so without these they would seem to drift.
    """
    bar = max(2, counts[kept]) if kept < len(counts) else 2
    tied = counts == bar
    chance_at_bar = tied[:kept].sum() / tied.sum() if tied.any() else 1
    return 1 - np.interp(counts[:kept] - 1, [bar - 1, bar, bar + 1], [0, chance_at_bar, 1])


def weighted_quantiles(
    values: np.ndarray, weights: np.ndarray, shares: Sequence[float] | np.ndarray
) -> list[float]:
    if not weights.any():
        return []
    order = np.argsort(values)
    reached = weights[order].cumsum()
    return values[order][np.searchsorted(reached, np.multiply(shares, reached[-1]))].tolist()
