"""Shares a key that has too many rows among tasks, as slices of time with keys of their own.

An event goes to the few slices in which it starts or stops counting. Those that it covers whole
get it only as part of a summary, which the first pass computes from its own rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fraud_spark.features.history.aggregation import SortedEvents, nothing
from fraud_spark.features.history.scopes import ROW, TIME
from fraud_spark.features.history.streams import KEY, Stream
from fraud_spark.features.history.timeline import Tallies, Tally, Timeline, timelines


@dataclass(frozen=True)
class Slices:
    """In order of key and time. Many rows at one instant make several slices of that instant."""

    key: np.ndarray
    first: np.ndarray
    last: np.ndarray
    own_key: np.ndarray

    @classmethod
    def of(cls, key: np.ndarray, time: np.ndarray, size: int, extent: tuple[int, int]) -> "Slices":
        """For each key of a sample that fills two or more slices of `size` sampled rows."""
        counts = pd.Series(key[key != 0]).value_counts().sort_index()
        parts = [np.empty((3, 0), np.int64)]
        for hot, count in counts[counts >= 2 * size].items():
            ranks = np.linspace(0, count, count // size, endpoint=False).astype(int)
            first = np.r_[extent[0], np.sort(time[key == hot])[ranks[1:]]]
            last = np.r_[np.maximum(first[1:] - 1, first[:-1]), extent[1]]
            parts.append(np.array([np.full(len(first), hot), first, last]))
        keys, first, last = np.hstack(parts)
        return cls(keys, first, last, np.random.default_rng(0).integers(1, 2**63, len(keys)))

    def has(self, key: np.ndarray) -> np.ndarray:
        return pd.Index(np.unique(self.key)).get_indexer(key) >= 0

    def route_rows(self, rows: np.ndarray) -> None:
        """Gives each of these rows, if its key is sliced, the key of its slice."""
        key, hot = rows[KEY], np.flatnonzero(self.has(rows[KEY]))
        for one, members in pd.Series(hot).groupby(key[hot]):
            own, time = slice(*self.key.searchsorted([one, one + 1])), rows[TIME][members]
            low, high = (
                self.last[own].searchsorted(time),
                self.first[own].searchsorted(time, "right"),
            )
            key[members] = self.own_key[own][low + rows[ROW][members] % (high - low)]

    def route_events(
        self, stream: Stream, records: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """From events of sliced keys to the copies that slices need, and to their summaries."""
        for share, timeline in timelines(self.key, self.first, self.last, stream.reach):
            events, own_key = timeline.place(records), self.own_key[share]
            if not len(events.position):
                continue
            slices, rows = np.divmod(_needed(timeline, stream, events), len(events.position))
            copies = events.records.take(rows)
            copies[KEY] = own_key[slices]
            summaries = np.empty(len(own_key), summary_dtype(stream))
            summaries[KEY] = own_key
            totals = dict(timeline.tally(stream, events))
            for number, tally in enumerate(_summarised(stream)):
                summaries[str(number)] = totals.get(tally, nothing(tally[1], 1))
            yield copies, summaries


class SliceSummaries:
    """Completes the tallies of rows in slices with the events that were not sent to them."""

    def __init__(self, slices: Slices, row_keys: np.ndarray, reach: int):
        here = np.flatnonzero(np.isin(slices.own_key, row_keys))
        here = here[slices.own_key[here].argsort()]
        self._keys = pd.Index(slices.own_key[here])
        periods = slices.own_key[here], slices.first[here], slices.last[here], reach
        self._all, self._sent = Tallies(*periods), Tallies(*periods)
        self._tallies: dict[Tally, None] = {}
        self._slice_of_row = self._keys.get_indexer(row_keys)

    def add_events(self, stream: Stream, records: np.ndarray) -> None:
        self._sent.add(stream, records)

    def add_summaries(self, stream: Stream, summaries: np.ndarray) -> None:
        slices = self._keys.get_indexer(summaries[KEY])
        summaries, slices = summaries[slices >= 0], slices[slices >= 0]
        for number, tally in enumerate(_summarised(stream)):
            operation = np.add if tally[1].is_sum else np.maximum
            operation.at(self._all[tally], slices, summaries[str(number)])
            self._tallies[tally] = None

    def complete(self, tallies: Tallies) -> None:
        """A summary also has the events that were sent. A maximum does not mind, and a sum does."""
        rows = np.flatnonzero(self._slice_of_row >= 0)
        for tally in self._tallies:
            rest = self._all[tally] - self._sent[tally] if tally[1].is_sum else self._all[tally]
            tallies.merge(rows, [(tally, rest[self._slice_of_row[rows]])])


def summary_dtype(stream: Stream) -> np.dtype:
    types = [nothing(measure, 0).dtype for _, measure in _summarised(stream)]
    return np.dtype([(KEY, "i8"), *((str(number), kind) for number, kind in enumerate(types))])


def _summarised(stream: Stream) -> list[Tally]:
    """In the same order in every process."""
    needs = stream.needs
    return [(scope, m) for scope in needs for m in sorted(needs[scope]) if m.name != "last"]


def _needed(timeline: Timeline, stream: Stream, events: SortedEvents) -> np.ndarray:
    """Each pair of a slice and an event that it needs, as one number."""
    size, pairs = len(events.position), []
    waits: dict[int, np.ndarray | int] = {}
    for scope, measures in stream.needs.items():
        opens, closes = stream.spans(scope, events.records)
        waits |= {id(w) if isinstance(w, np.ndarray) else -w: w for w in (opens, closes)}
        # Last values have no summary, so a slice is sent those that it begins with.
        if kept := max((m.part for m in measures if m.name == "last"), default=0):
            start, stop = map(events.counter(timeline.first), (scope.window, int(opens)))
            rows = stop[:, None] - np.arange(1, kept + 1)
            for column in {str(m.column) for m in measures if m.name == "last"}:
                order = np.lexsort((events.records[column], events.position))
                slices = np.arange(len(stop))[:, None]
                pairs.append(
                    (slices * size + order.take(rows, mode="clip"))[rows >= start[:, None]]
                )
    for wait in waits.values():
        edge = events.position + wait
        slices = timeline.first.searchsorted(edge) - 1
        rows = np.flatnonzero((slices >= 0) & (edge <= timeline.last.take(slices)))
        pairs.append(slices.take(rows) * size + rows)
    ordered = np.sort(np.concatenate(pairs))
    return ordered[np.diff(ordered, prepend=-1) != 0]
