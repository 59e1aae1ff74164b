"""What the training rows looked like, kept in the bundle as bins that later rows are counted in."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from fraud_spark.evaluation.curve import Curve

BINS = 10
MAX_LEVELS = 1_000
BAND_DEPTHS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)


class NumberProfile(BaseModel, frozen=True):
    """`shares` has a bin up to each edge, one above the last, and one for missing values."""

    edges: list[float]
    shares: list[float]
    median: float | None
    sizes: list[float]
    """The quartiles of the absolute values that are not zero."""

    @classmethod
    def of(cls, values: np.ndarray) -> "NumberProfile":
        present = values[np.isfinite(values)].astype(float)
        edges = np.unique(_quantiles(present, np.arange(1, BINS) / BINS)).tolist()
        median = next(iter(_quantiles(present, [0.5])), None)
        blank = cls(edges=edges, shares=[], median=median, sizes=size_quartiles(present))
        shares = np.bincount(blank.bins(pa.array(values)), minlength=len(edges) + 2) / len(values)
        return blank.model_copy(update={"shares": shares.tolist()})

    def bins(self, column: pa.Array) -> np.ndarray:
        values = column.to_numpy(zero_copy_only=False).astype(float)
        return np.where(np.isnan(values), len(self.edges) + 1, np.searchsorted(self.edges, values))


class CategoryProfile(BaseModel, frozen=True):
    """`shares` has a bin for each level, one for all other levels, and one for missing values."""

    levels: list[str]
    shares: list[float]

    @classmethod
    def of(cls, column: pa.Array) -> "CategoryProfile":
        counts = pa.Table.from_struct_array(column.drop_null().value_counts())
        ranked = counts.sort_by([("counts", "descending"), ("values", "ascending")])
        # A level met once may be a person's name or number, and stands for the unseen ones.
        common = ranked.filter(pc.field("counts") > 1)["values"][:MAX_LEVELS]
        blank = cls(levels=common.to_pylist(), shares=[])
        rows = np.bincount(blank.bins(column), minlength=len(common) + 2).astype(float)
        lucky = rows[:-2] * _lucky_shares(ranked["counts"].to_numpy(), len(common))
        rows += [*-lucky, lucky.sum(), 0]
        return cls(levels=blank.levels, shares=(rows / len(column)).tolist())

    @cached_property
    def _known(self) -> pa.Array:
        return pa.array(self.levels, pa.string())

    def bins(self, column: pa.Array) -> np.ndarray:
        found = pc.index_in(column, self._known).fill_null(len(self.levels)).to_numpy()
        return np.where(
            column.is_null().to_numpy(zero_copy_only=False), len(self.levels) + 1, found
        )


class Band(BaseModel, frozen=True):
    """Scores from `min_score` up to the band before, with their share and rate in validation."""

    min_score: float
    share: float
    rate: float | None
    """None for a model that had no labels."""


class TrainingProfile(BaseModel, frozen=True):
    sampled: int
    numbers: dict[str, NumberProfile]
    categories: dict[str, CategoryProfile]
    bands: list[Band]

    @property
    def columns(self) -> dict[str, NumberProfile | CategoryProfile]:
        return {**self.numbers, **self.categories}

    @classmethod
    def of(
        cls,
        sample: pa.RecordBatch,
        numbers: Sequence[str],
        categories: Sequence[str],
        validation: Curve,
    ) -> "TrainingProfile":
        return cls(
            sampled=sample.num_rows,
            numbers={
                n: NumberProfile.of(sample[n].to_numpy(zero_copy_only=False)) for n in numbers
            },
            categories={name: CategoryProfile.of(sample[name]) for name in categories},
            bands=_bands(validation),
        )

    def typical(self) -> dict[str, float | str | None]:
        """An ordinary row: each column's median or commonest level, or a gap where most are."""
        usual: dict[str, float | str | None] = {
            name: number.median if number.shares[-1] < 0.5 else None
            for name, number in self.numbers.items()
        }
        for name, category in self.categories.items():
            common = category.levels and category.shares[0] >= category.shares[-1]
            usual[name] = category.levels[0] if common else None
        return usual


def size_quartiles(values: np.ndarray) -> list[float]:
    return _quantiles(np.abs(values[np.isfinite(values) & (values != 0)]), [0.25, 0.5, 0.75])


def _lucky_shares(counts: np.ndarray, kept: int) -> np.ndarray:
    """Of each kept level's rows, the share that would find it unseen but for their own count.

    Later rows had no say in the choice of levels, so without these they would seem to drift.
    """
    bar = max(2, counts[kept]) if kept < len(counts) else 2
    tied = counts == bar
    chance_at_bar = tied[:kept].sum() / tied.sum() if tied.any() else 1
    return 1 - np.interp(counts[:kept] - 1, [bar - 1, bar, bar + 1], [0, chance_at_bar, 1])


def _quantiles(values: np.ndarray, shares: Sequence[float] | np.ndarray) -> list[float]:
    return np.quantile(values, shares, method="inverted_cdf").tolist() if len(values) else []


def _bands(curve: Curve) -> list[Band]:
    depths = np.array([*BAND_DEPTHS, 1]) * curve.rows[-1]
    ends = np.unique(np.searchsorted(curve.rows, depths).clip(max=len(curve.rows) - 1))
    rows, events = (np.diff(counts[ends], prepend=0) for counts in (curve.rows, curve.events))
    lowest = [*curve.threshold[ends[:-1]], 0.0]
    return [
        Band(
            min_score=low,
            share=size / curve.rows[-1],
            rate=bad / size if curve.events[-1] else None,
        )
        for low, size, bad in zip(lowest, rows, events, strict=True)
    ]
