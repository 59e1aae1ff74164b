"""Exact sums and maxima over the events in scope, at many moments at once.

An event counts for a run of consecutive moments, so it is applied to the two ends of that run and
never to the moments between. The work does not depend on how many events a window holds.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fraud_spark.features.history.events import Events, Scope

NO_TIME = -(2**62)


class Measure(NamedTuple):
    """A value per event, how two combine, and the result for no events. Order never matters."""

    of: Callable[[Events], np.ndarray]
    combine: np.ufunc = np.add
    empty: float = 0


COUNT = Measure(lambda events: np.ones_like(events.time))
PRICED = Measure(lambda events: np.isfinite(events.amount).astype(np.int64))
DIGITS = (
    Measure(lambda events: events.digits[0]),
    Measure(lambda events: events.digits[1]),
    Measure(lambda events: events.digits[2]),
)
LARGEST = Measure(lambda events: np.fmax(events.amount, -np.inf), np.maximum, -np.inf)
LATEST = Measure(lambda events: events.time, np.maximum, NO_TIME)
MINUS_EARLIEST = Measure(lambda events: -events.time, np.maximum, NO_TIME)

Tallies = dict[Measure, np.ndarray]


def tally(events: Events, scope: Scope, measures: Iterable[Measure], at: np.ndarray) -> Tallies:
    """Each measure over the events in scope, at each of the rising moments `at`."""
    start, end = scope.spans(events)
    live = np.flatnonzero((start < end) & (start <= at[-1]) & (end > at[0]))
    first, stop = at.searchsorted(start[live]), at.searchsorted(end[live])
    tallies = {}
    for measure in measures:
        values = measure.of(events)[live]
        if measure.combine is np.add:
            tallies[measure] = _sums(values, first, stop, len(at))
        else:
            tallies[measure] = _maxima(values, first, stop, len(at), measure.empty)
    return tallies


def _sums(values: np.ndarray, first: np.ndarray, stop: np.ndarray, size: int) -> np.ndarray:
    changes = np.zeros(size + 1, np.int64)
    np.add.at(changes, first, values)
    np.subtract.at(changes, stop, values)
    return changes[:-1].cumsum()


def _maxima(
    values: np.ndarray, first: np.ndarray, stop: np.ndarray, size: int, empty: float
) -> np.ndarray:
    """A sparse table in reverse: two blocks of 2**level cover a run, and each halves downwards."""
    used = stop > first
    values, first, stop = values[used], first[used], stop[used]
    levels = np.frexp(stop - first)[1].astype(np.int64) - 1
    blocks = np.full((levels.max(initial=0) + 1, size), empty, values.dtype)
    np.maximum.at(blocks.reshape(-1), levels * size + first, values)
    np.maximum.at(blocks.reshape(-1), levels * size + stop - (1 << levels), values)
    for level in range(len(blocks) - 1, 0, -1):
        whole, halves, half = blocks[level], blocks[level - 1], 1 << (level - 1)
        np.maximum(halves, whole, out=halves)
        np.maximum(halves[half:], whole[:-half], out=halves[half:])
    return blocks[0].copy()
