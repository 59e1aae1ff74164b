"""Exact sums, maxima and last values of sorted events, for many windows at once.

The work does not depend on how many events a window holds.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from fraud_spark.features.history import fixed_point
from fraud_spark.features.history.scopes import NEVER, TIME, Measure
from fraud_spark.features.history.streams import USUALLY_GOOD, sort_order

NO_TIME = -NEVER
_NO_EVENT = complex(-np.inf, np.inf)


def nothing(measure: Measure, size: int) -> np.ndarray:
    """The measure of no events. A last value is its time from now, plus its value times i."""
    if measure.name == "last":
        return np.full((size, measure.part), _NO_EVENT)
    if measure.is_sum:
        return np.zeros(size, np.int64)
    return np.full(size, -np.inf if measure.reads_values else NO_TIME)


def combine(measure: Measure, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    if measure.name == "last":
        return np.sort(np.hstack([some, others]))[:, -measure.part :]
    return some + others if measure.is_sum else np.maximum(some, others)


class SortedEvents:
    """Records in the order of their positions on a timeline."""

    def __init__(self, records: np.ndarray, position: np.ndarray):
        self.records, self.position = records, position
        self._digits: dict[tuple[str, str | None], list[np.ndarray]] = {}
        self._tables: dict[Measure, np.ndarray] = {}

    @cached_property
    def usually_good(self) -> "SortedEvents":
        good = np.flatnonzero(self.records[USUALLY_GOOD])
        return SortedEvents(self.records.take(good), self.position.take(good))

    def counter(self, at: np.ndarray) -> Callable[[int], np.ndarray]:
        """From a length of time to the number of events up to that long before each position."""
        position = self.position
        return cache(lambda before: position.searchsorted(at - before, "right"))

    def in_ranges(self, measure: Measure, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """For each window, given the run of events that it holds."""
        if measure.name == "count":
            return stop - start
        if measure.is_sum:
            sums = self._table(measure, lambda values: np.concatenate([[0], values.cumsum()]))
            return sums.take(stop) - sums.take(start)
        if measure.reads_values:
            maxima = self._table(measure, _sparse_table)
            level = _log2(np.maximum(stop - start, 1))
            row = level * maxima.shape[1]
            left, right = (maxima.take(row + i, mode="clip") for i in (start, stop - (1 << level)))
            return np.where(stop > start, np.maximum(left, right), -np.inf)
        time = self.records[TIME].take(stop - 1 if measure.name == "latest" else start, mode="clip")
        return np.where(stop > start, time if measure.name == "latest" else -time, NO_TIME)

    def last_values(
        self, measure: Measure, start: np.ndarray, stop: np.ndarray, at: np.ndarray
    ) -> np.ndarray:
        """Of events at one time, the larger value is the later, and a missing one the latest."""
        values = np.nan_to_num(self.records[str(measure.column)], nan=np.inf)
        values = values[sort_order(self.position, values)]
        index = stop[:, None] + np.arange(-measure.part, 0)
        last = (self.position.take(index, mode="clip") - at[:, None]).astype(complex)
        last.imag = values.take(index, mode="clip")
        return np.where(index >= start[:, None], last, _NO_EVENT)

    def in_spans(
        self, measure: Measure, first: np.ndarray, stop: np.ndarray, size: int
    ) -> np.ndarray:
        """For each of `size` windows, given the run of windows that hold each event."""
        held = np.flatnonzero(stop > first)
        values, first, stop = self._values(measure)[held], first[held], stop[held]
        if measure.is_sum:
            changes = np.zeros(size + 1, np.int64)
            np.add.at(changes, first, values)
            np.subtract.at(changes, stop, values)
            return changes[:-1].cumsum()
        # A sparse table in reverse: two blocks of 2**level cover a run, and each halves downwards.
        levels = _log2(stop - first)
        blocks = np.tile(nothing(measure, size), (levels.max(initial=0) + 1, 1))
        np.maximum.at(blocks.reshape(-1), levels * size + first, values)
        np.maximum.at(blocks.reshape(-1), levels * size + stop - (1 << levels), values)
        for level in range(len(blocks) - 1, 0, -1):
            whole, halves, half = blocks[level], blocks[level - 1], 1 << (level - 1)
            np.maximum(halves, whole, out=halves)
            np.maximum(halves[half:], whole[:-half], out=halves[half:])
        return blocks[0].copy()

    def _table(self, measure: Measure, build: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if measure not in self._tables:
            self._tables[measure] = build(self._values(measure))
        return self._tables[measure]

    def _values(self, measure: Measure) -> np.ndarray:
        name, column = measure.name, self.records[measure.column or TIME]
        if name == "count":
            return np.ones(len(column), np.int64)
        if name == "present":
            return (~np.isnan(column)).astype(np.int64)
        if not measure.is_sum:
            signed = -column if name.startswith("minus") else column
            return np.fmax(signed, -np.inf) if measure.reads_values else signed
        if (name, measure.column) not in self._digits:
            digits = fixed_point.split(column)
            if name == "squares":  # Of the numbers as they are summed, so that a constant cancels.
                squares = fixed_point.join(digits) ** 2
                digits = fixed_point.split(squares, fixed_point.SQUARE_PLACES)
            self._digits[name, measure.column] = digits
        return self._digits[name, measure.column][measure.part]


def _sparse_table(values: np.ndarray) -> np.ndarray:
    """Row k has the maximum of the 2**k values from each place on, where there are so many."""
    table = np.empty((len(values).bit_length(), len(values)))
    table[0] = values
    for level in range(1, len(table)):
        half, size = 1 << (level - 1), len(values) - (1 << level) + 1
        below = table[level - 1]
        np.maximum(below[:size], below[half : half + size], out=table[level, :size])
    return table


def _log2(counts: np.ndarray) -> np.ndarray:
    return np.frexp(counts)[1].astype(np.int64) - 1
