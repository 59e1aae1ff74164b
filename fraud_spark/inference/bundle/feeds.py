"""How many rows and labels arrived on each day."""

from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import median

import numpy as np
from pydantic import BaseModel

_STRAY = 0.1
_RECENT_DAYS = 56


class DailyCounts(BaseModel, frozen=True):
    """Of one feed. A day that is not listed has none."""

    counts: dict[date, int]

    @cached_property
    def active_days(self) -> list[date]:
        """Without those that only a few misdated rows fall on."""
        usual = median(self.counts.values() or [0])
        return sorted(day for day, count in self.counts.items() if count >= _STRAY * usual)

    @cached_property
    def longest_silence(self) -> int:
        return max((b - a).days - 1 for a, b in [*pairwise(self.active_days), (date.min,) * 2])

    def on(self, day: date) -> int:
        return self.counts.get(day, 0)

    def expected(self, day: date, by_weekday: bool) -> float:
        """What that day had or, for a later one, what the last weeks had: on a quiet one of that
        weekday, or on average."""
        if not self.active_days or day <= self.active_days[-1]:
            return self.on(day)
        first, last = self.active_days[0], self.active_days[-1]
        recent = days_before(last + timedelta(1), min(_RECENT_DAYS, (last - first).days + 1))
        if not by_weekday:
            return float(np.mean([*map(self.on, recent)]))
        alike = [other for other in recent if other.weekday() == day.weekday()] or recent
        return float(np.quantile([*map(self.on, alike)], 0.25, method="lower"))


class Feeds(BaseModel, frozen=True):
    """Rows by their own day, and labels by the day on which they became known."""

    rows: DailyCounts
    labels: DailyCounts
    frauds: DailyCounts
    sources: dict[str, DailyCounts] = {}
    """Where `labels` has several, the reports of each that the model has learned from."""


class EventFeed(BaseModel, frozen=True):
    """Of an events table, by the events' own times."""

    events: DailyCounts
    longest_pause: int
    """In microseconds."""


def days_before(day: date, count: int) -> list[date]:
    """Latest first."""
    return [day - timedelta(back) for back in range(1, min(count, (day - date.min).days) + 1)]
