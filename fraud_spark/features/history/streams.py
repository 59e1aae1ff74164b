"""The events that one pass shuffles, as compact records, and the times at which each counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fraud_spark.features.history.scopes import (
    TIME,
    Measure,
    Scope,
    Source,
    condition_column,
    recurrence_column,
)

Columns = Mapping[str, np.ndarray]
KEY = "key"
FRAUD_AFTER, GOOD_AFTER = "fraud_after", "good_after"
"""The wait for each label. One that never comes is a whole look-back away."""
USUALLY_GOOD = "usually_good"
"""True for an event that became good after the usual wait, and stayed so."""


@dataclass
class Stream:
    """All the events of a source or, with `unusual_labels`, those that have any other label.

    Most events are good after one and the same wait. They stay in order of time, so the ones in a
    window are neighbours, and they need not carry the times of their labels.
    """

    source: Source
    reach: int
    """The longest window of any source."""
    lookback: int
    usual_wait: int
    unusual_labels: bool = False
    needs: dict[Scope, set[Measure]] = field(default_factory=dict)

    @cached_property
    def dtype(self) -> np.dtype:
        values = {measure.column for measures in self.needs.values() for measure in measures}
        fields = {KEY: "i8", TIME: "i8"} | dict.fromkeys(sorted(filter(None, values)), "f8")
        fields |= {recurrence_column(s): "i8" for s in self.needs if s.kind == "distinct"}
        if self.unusual_labels:
            fields |= {FRAUD_AFTER: "i8", GOOD_AFTER: "i8"}
        elif any(scope.kind == "good" for scope in self.needs):
            fields[USUALLY_GOOD] = "?"
        return np.dtype(list(fields.items()))

    def takes(self, columns: Columns) -> np.ndarray | bool:
        condition = self.source.condition
        taken = True if condition is None else columns[condition_column(condition)]
        if not self.unusual_labels:
            return taken
        labelled = np.minimum(columns[FRAUD_AFTER], columns[GOOD_AFTER]) < self.lookback
        return taken & labelled & ~columns[USUALLY_GOOD]

    def spans(self, scope: Scope, events: np.ndarray) -> tuple[np.ndarray | int, np.ndarray | int]:
        """How long after its time an event starts to count, and stops. Where these are the same
        for all events, they are plain numbers, and a `good` scope is of the usually good alone."""
        delay, window = scope.source.delay, scope.window
        if scope.kind == "seen":
            return delay, window
        if scope.kind == "earlier":
            return max(delay, 1), window
        if scope.kind == "distinct":
            return delay, np.minimum(events[recurrence_column(scope)] + delay, window)
        if not self.unusual_labels:
            return max(self.usual_wait, 1), min(self.usual_wait + window, self.lookback)
        if scope.kind == "fraud":
            known, over = events[FRAUD_AFTER], np.asarray(self.lookback)
        else:
            known, over = events[GOOD_AFTER], events[FRAUD_AFTER]
        return np.maximum(known, 1), np.minimum(known + window, over)


def to_records(columns: Columns, dtype: np.dtype, rows: np.ndarray) -> np.ndarray:
    records = np.empty(len(rows), dtype)
    for name in dtype.names or ():
        records[name] = columns[name].take(rows)
    return records


def combine_hashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of two well-mixed hashes, in order. 0, which stands for null, stays 0."""
    return (first * 0x2545F4914F6CDD1D + second) * ((first != 0) & (second != 0))


def sort_order(primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """As lexsort, which is several times slower and is needed only for ties."""
    order = primary.argsort()
    has_ties = (np.diff(primary[order]) == 0).any()
    return np.lexsort((secondary, primary)) if has_ties else order
