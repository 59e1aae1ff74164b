"""Rows as history sees them, and the stretch of time for which each one counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fraud_spark import names
from fraud_spark.features.history import fixed_point


@dataclass
class Events:
    """Times are microseconds. A label that never comes is a whole look-back away."""

    time: np.ndarray
    amount: np.ndarray
    fraud_after: np.ndarray
    good_after: np.ndarray

    @classmethod
    def of(cls, rows: pa.Table, lookback: int) -> "Events":
        time = rows[names.TIME].cast(pa.int64())

        def wait_for(label: str) -> np.ndarray:
            wait = pc.subtract(rows[label].cast(pa.int64()), time)
            return wait.fill_null(lookback).to_numpy().clip(0, lookback)

        amount = fixed_point.bounded(rows[names.AMOUNT].to_numpy())
        return cls(time.to_numpy(), amount, wait_for(names.FRAUD_AT), wait_for(names.GOOD_AT))

    @classmethod
    def joined(cls, parts: Iterable["Events"]) -> "Events":
        return cls(*map(np.concatenate, zip(*(part.arrays() for part in parts), strict=True)))

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.time, self.amount, self.fraud_after, self.good_after

    def __getitem__(self, which: np.ndarray) -> "Events":
        return Events(*(array[which] for array in self.arrays()))

    @cached_property
    def digits(self) -> list[np.ndarray]:
        return fixed_point.split(self.amount)

    def end_to_end(self, new_entity: np.ndarray, lookback: int) -> "Events":
        """Lay entities one after another on one time axis, too far apart to see each other.

        Intervals shorter than the look-back keep their length, and no feature sees across a longer
        one. So from here on, thousands of entities are a single sorted series.
        """
        intervals = np.minimum(np.diff(self.time, prepend=self.time[0]), lookback)
        intervals[new_entity] = lookback
        return Events(np.cumsum(intervals), self.amount, self.fraud_after, self.good_after)


Kind = Literal["seen", "earlier", "fraud", "good"]


class Scope(NamedTuple):
    """The events that count at a moment T, none of them a whole look-back old or older.

    seen: those in (T - window, T].
    earlier: those in (T - window, T).
    fraud: those before T that became known as fraud in (T - window, T].
    good: those before T that were taken as good in (T - window, T] and not reported by T.
    """

    kind: Kind
    window: int
    lookback: int

    def spans(self, events: Events) -> tuple[np.ndarray, np.ndarray]:
        """For each event, the first moment at which it counts and the first at which it stops."""
        time = events.time
        if self.kind == "seen":
            return time, time + self.window
        if self.kind == "earlier":
            return time + 1, time + self.window
        if self.kind == "fraud":
            known, over = events.fraud_after, np.asarray(self.lookback)
        else:
            known, over = events.good_after, events.fraud_after
        return time + np.maximum(known, 1), time + np.minimum(known + self.window, over)
