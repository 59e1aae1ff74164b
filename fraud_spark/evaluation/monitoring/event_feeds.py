"""Whether the events that aggregates are built from have arrived as they did in training."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.inference.bundle.feeds import DailyCounts, EventFeed
from fraud_spark.names import TIME

HOUR, DAY = 3_600_000_000, 86_400_000_000
_MIN_STALENESS = 3 * HOUR
_MIN_EVENTS = 20
"""Where fewer are expected, chance alone can leave none."""


class EventHour(NamedTuple):
    first: int
    last: int
    day: date
    events: int


@dataclass(frozen=True)
class Arrivals:
    """The events that were read, by the hour. Times are in microseconds."""

    start: int
    first_day: date
    """They were read from `start`, which is the beginning of this day."""
    hours: list[EventHour]
    """In order, without those that have none."""

    @classmethod
    def of(cls, events: DataFrame, start: int, first_day: date) -> "Arrivals":
        time = F.unix_micros(TIME)
        hours = events.groupBy(F.floor(time / HOUR), F.to_date(TIME))
        rows = hours.agg(F.min(time), F.max(time), F.count("*")).collect()
        return cls(start, first_day, sorted(EventHour(a, b, day, n) for _, day, a, b, n in rows))

    @cached_property
    def feed(self) -> EventFeed:
        counts: Counter[date] = Counter()
        for hour in self.hours:
            counts[hour.day] += hour.events
        pauses = (later.first - earlier.last for earlier, later in pairwise(self.hours))
        return EventFeed(events=DailyCounts(counts=counts), longest_pause=max(pauses, default=0))

    def newest(self, until: int) -> int | None:
        """The time of the last event up to then, to within an hour."""
        count = bisect_right(self.hours, until, key=lambda hour: hour.first)
        return min(self.hours[count - 1].last, until) if count else None

    def is_stale(self, training: EventFeed, until: int, day: date, limit: int | None) -> bool:
        """Whether the events had stopped for too long at `until`, which is on `day`."""
        newest = self.newest(until)
        pause = until - (self.start if newest is None else newest)
        limit = max(_MIN_STALENESS, 2 * training.longest_pause) if limit is None else limit
        expected = training.events.expected(day, by_weekday=False) * pause / DAY
        return pause > limit and expected >= _MIN_EVENTS

    def has_lost_its_start(self, training: EventFeed) -> bool:
        """Whether the table begins later than it should, as one does whose old rows are deleted."""
        if not self.hours:
            return False
        empty = range((self.hours[0].day - self.first_day).days)
        days = (self.first_day + timedelta(n) for n in empty)
        return sum(training.events.expected(day, by_weekday=False) for day in days) >= _MIN_EVENTS
