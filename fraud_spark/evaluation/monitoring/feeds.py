"""Whether the rows and labels that history is built from have arrived as they did in training."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.inference.bundle.feeds import DailyCounts, Feeds, days_before
from fraud_spark.names import FRAUD_AT, GOOD_AT, TIME

_SHORT = 0.25
"""A day with less than this share of what is expected has not arrived."""
_MIN_ROWS, _MIN_LABELS = 10, 20
"""Where fewer are expected, chance alone can leave none."""
_HOLIDAYS = 2
"""So many short days pass, unless the eve of the scored day has no rows at all."""
_MIN_STALENESS_DAYS = 3


@dataclass(frozen=True)
class Shortfall:
    """For the scores of `day`, a feed had `actual` on the `short` days, and not `expected`."""

    day: date
    short: list[date]
    expected: float
    actual: int

    def describe(self, what: str) -> str:
        first, last = self.short[0], self.short[-1]
        when = f"{len(self.short)} days from {first} to {last}" if first < last else str(first)
        return f"{self.actual:,} {what} on {when}, where about {self.expected:,.0f} are expected"


def missing_rows(
    training: DailyCounts,
    current: DailyCounts,
    scored: Collection[date],
    windows: Iterable[int],
    max_share: float,
) -> Shortfall | None:
    """The first scored day with a window, in days, too much of which has not arrived."""
    windows = sorted(windows)
    reach = {past for day in scored for past in (day, *days_before(day, windows[-1]))}
    expected = {day: training.expected(day, by_weekday=True) for day in reach}
    for day in sorted(scored):
        scale = _scale(expected, current, [day])
        for window in reversed(windows):
            due = [past for past in days_before(day, window) if expected[past] >= _MIN_ROWS]
            short = [past for past in due if _is_short(current.on(past), expected[past] * scale)]
            no_eve = (
                short[:1] == days_before(day, 1) and not current.on(short[0]) if short else False
            )
            if len(short) > max_share * len(due) and (no_eve or len(short) > _HOLIDAYS):
                total = sum(expected[past] for past in short)
                return Shortfall(day, short[::-1], total, sum(map(current.on, short)))
    return None


def stale_labels(
    training: DailyCounts,
    current: DailyCounts,
    scored: Collection[date],
    traffic: float,
    visible_days: int,
    max_days: float | None,
) -> Shortfall | None:
    """The first scored day before which labels had stopped arriving for too long.

    Only the arrivals of `visible_days` before a scored day are known. `traffic` is the number of
    rows now over that in training.
    """
    if max_days is None:
        max_days = max(_MIN_STALENESS_DAYS, 2 * training.longest_silence)
        max_days = min(max_days, max(visible_days - 1, training.longest_silence))
    reach = {past for day in scored for past in (day, *days_before(day, visible_days))}
    expected = {day: training.expected(day, by_weekday=False) * traffic for day in reach}
    short = {day for day in reach if _is_short(current.on(day), expected[day])}
    for day in sorted(short.intersection(scored)):
        silent = [*takewhile(short.__contains__, days_before(day, visible_days))][::-1]
        total = sum(expected[past] for past in silent)
        if len(silent) > max_days and total >= _MIN_LABELS:
            return Shortfall(day, silent, total, sum(map(current.on, silent)))
    return None


def traffic_ratio(training: DailyCounts, current: DailyCounts) -> float:
    """At most 1: more rows bring more labels, but their absence shows without counting on that."""
    expected = {day: training.expected(day, by_weekday=False) for day in current.counts}
    return _scale(expected, current, current.counts)


def _scale(expected: Mapping[date, float], current: DailyCounts, days: Collection[date]) -> float:
    """Traffic may shrink, and a file may hold only some of it."""
    return min(1, sum(map(current.on, days)) / max(1, sum(expected[day] for day in days)))


def _is_short(actual: int, expected: float) -> bool:
    return not actual or (expected >= _MIN_ROWS and actual < _SHORT * expected)


def count_feeds(rows: DataFrame) -> Feeds:
    """`rows` have the arrival times of their labels."""
    days = {"rows": TIME, "labels": f"least({FRAUD_AT}, {GOOD_AT})", "frauds": FRAUD_AT}
    dated = rows.select(F.posexplode(F.array(*(F.to_date(F.expr(t)) for t in days.values()))))
    counts: dict[str, dict[date, int]] = {name: {} for name in days}
    known = dated.where(F.year("col").between(1, 9998))
    for feed, day, count in sorted(known.groupBy("pos", "col").count().collect()):
        counts[list(days)[feed]][day] = count
    return Feeds(**{name: DailyCounts(counts=by_day) for name, by_day in counts.items()})
