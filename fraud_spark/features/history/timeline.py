"""Lays many entities end to end on one axis of time, and tallies the events that fall on it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from fraud_spark.features.history.aggregation import SortedEvents, combine, nothing
from fraud_spark.features.history.scopes import TIME, Measure, Scope
from fraud_spark.features.history.streams import KEY, Stream

_AXIS_LENGTH = 2.0**61

Tally = tuple[Scope, Measure]


class Timeline:
    """Periods, each from its `first` to its `last` time, in order of key and time. The period of
    a row is one instant. Keys lie the longest window, `reach`, apart, so none sees another's."""

    def __init__(self, key: np.ndarray, first: np.ndarray, last: np.ndarray, reach: int):
        starts, ends = _runs(key)
        self._keys = pd.Index(key[starts])
        self._after, self._until = first[starts] - reach, last[ends - 1]
        self._shift = np.cumsum(self._until - self._after + 1) - self._until
        shift = np.repeat(self._shift, ends - starts)
        self.first = first + shift
        self.last = self.first if last is first else last + shift

    def place(self, records: np.ndarray) -> SortedEvents:
        """Those that some period can see."""
        rank, time = self._keys.get_indexer(records[KEY]), records[TIME]
        near = (rank >= 0) & (time > self._after.take(rank)) & (time <= self._until.take(rank))
        rows, position = np.flatnonzero(near), time + self._shift.take(rank)
        rows = rows.take(position.take(rows).argsort())
        return SortedEvents(records.take(rows), position.take(rows))

    def tally(self, stream: Stream, events: SortedEvents) -> Iterator[tuple[Tally, np.ndarray]]:
        """Each measure of the events that are in scope throughout each period."""
        counters: dict[int, tuple] = {}
        for scope, measures in stream.needs.items():
            opens, closes = stream.spans(scope, events.records)
            if isinstance(closes, np.ndarray):
                first = self.first.searchsorted(events.position + opens)
                stop = self.last.searchsorted(events.position + closes)
                for measure in measures:
                    yield (scope, measure), events.in_spans(measure, first, stop, len(self.first))
                continue
            some = events.usually_good if scope.kind == "good" else events
            if not len(some.position):
                continue
            if id(some) not in counters:
                arrived = some.counter(self.first)
                is_instant = self.last is self.first
                counters[id(some)] = arrived, arrived if is_instant else some.counter(self.last)
            arrived, expired = counters[id(some)]
            start = expired(closes)
            stop = np.maximum(arrived(opens), start)
            for measure in measures:
                if measure.name == "last":
                    yield (scope, measure), some.last_values(measure, start, stop, self.first)
                else:
                    yield (scope, measure), some.in_ranges(measure, start, stop)


def timelines(
    key: np.ndarray, first: np.ndarray, last: np.ndarray, reach: int
) -> list[tuple[slice, Timeline]]:
    """Each with its share of the periods. It takes centuries, of many keys, to need a second."""
    if not len(key):
        return []
    starts, ends = _runs(key)
    axis = np.cumsum(last[ends - 1] - first[starts] + reach + 1.0) // _AXIS_LENGTH
    shares = [slice(*cut) for cut in pairwise([*starts[_runs(axis)[0]], len(key)])]
    laid = []
    for share in shares:
        begins = first[share]
        finishes = begins if last is first else last[share]
        laid.append((share, Timeline(key[share], begins, finishes, reach)))
    return laid


class Tallies:
    """The measures of all the events added so far, in any order and any number of parts."""

    def __init__(self, key: np.ndarray, first: np.ndarray, last: np.ndarray, reach: int):
        self._timelines = timelines(key, first, last, reach)
        self._size = len(key)
        self._totals: dict[Tally, np.ndarray] = {}

    def __getitem__(self, tally: Tally) -> np.ndarray:
        if tally not in self._totals:
            self._totals[tally] = nothing(tally[1], self._size)
        return self._totals[tally]

    def add(self, stream: Stream, records: np.ndarray) -> None:
        for share, timeline in self._timelines:
            events = timeline.place(records)
            if len(events.position):
                self.merge(share, timeline.tally(stream, events))

    def merge(self, rows: slice | np.ndarray, parts: Iterable[tuple[Tally, np.ndarray]]) -> None:
        for tally, part in parts:
            self[tally][rows] = combine(tally[1], self[tally][rows], part)


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
    return edges[:-1], edges[1:]
