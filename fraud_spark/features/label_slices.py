"""Which labels a training row's target encoding may be made from.

Under random folds a row would see its own customer's other frauds, later ones too, and a model
would learn to trust a column that only names the customer.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.sample import hash_sample
from fraud_spark.names import CARD, GROUP, ID, OUTCOME_TIME, SLICE, SLICES_KNOWN, TIME

FOLDS, PERIODS = 5, 10
_SAMPLED_TIMES = 2_000
_LEAST_INFORMED = 0.5
"""The share of the rows that must come late enough to know any label."""


@dataclass(frozen=True)
class LabelSlices:
    """With `edges`, a row sees the labels that were known before the last edge up to its time.
    With none, it sees those of the other folds."""

    edges: tuple[int, ...] = ()
    wait_micros: int = 0
    waits_for_outcome: bool = False

    @classmethod
    def by_time(
        cls, rows: DataFrame, size: int, wait_micros: int, waits_for_outcome: bool
    ) -> "LabelSlices":
        """Periods with about as many rows each, unless labels come too late for those."""
        whole = cls((), wait_micros, waits_for_outcome)
        drawn = rows.where(hash_sample(_SAMPLED_TIMES / size, 0, "label slices"))
        times, known = np.array(drawn.select(F.unix_micros(TIME), whole._known_at()).collect()).T
        edges = np.unique(np.quantile(times, np.arange(1, PERIODS) / PERIODS, method="higher"))
        useful = edges[edges > known.min()]
        if not len(useful) or np.mean(times >= useful[0]) < _LEAST_INFORMED:
            return cls()
        return cls(tuple(useful.tolist()), wait_micros, waits_for_outcome)

    def columns(self, rows: DataFrame) -> dict[str, Column]:
        if not self.edges:
            return {SLICE: fold_of(rows)}
        return {
            SLICE: self._edges_passed(self._known_at()),
            SLICES_KNOWN: self._edges_passed(F.unix_micros(TIME)),
        }

    def _known_at(self) -> Column:
        due = F.unix_micros(TIME) + self.wait_micros
        return F.greatest(due, F.unix_micros(OUTCOME_TIME)) if self.waits_for_outcome else due

    def _edges_passed(self, micros: Column) -> Column:
        return reduce(Column.__add__, ((micros >= edge).cast("int") for edge in self.edges))


def fold_of(rows: DataFrame) -> Column:
    """An entity's rows stay in one fold."""
    key = F.coalesce(*(name for name in (GROUP, CARD, ID) if name in rows.columns))
    return F.pmod(F.xxhash64(F.lit("target_encode"), key), F.lit(FOLDS)).cast("int")


def smoothed_rates(
    seen: np.ndarray, bad: np.ndarray, by_time: bool, prior: float, smoothing: float
) -> np.ndarray:
    """From sums by slice, along the last axis: the rate that each slice's rows see, then of all."""

    def visible(sums: np.ndarray) -> np.ndarray:
        total = sums.sum(axis=-1, keepdims=True)
        before = sums.cumsum(axis=-1) - sums
        return np.concatenate([before if by_time else total - sums, total], axis=-1)

    return (visible(bad) + smoothing) / (visible(seen) + smoothing / prior)
