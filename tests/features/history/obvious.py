"""Each history feature from its definition, one row at a time, in exact fractions."""

import math
import statistics
from fractions import Fraction
from typing import NamedTuple

from fraud_spark.config.periods import seconds

SECOND = 1_000_000
DAY = 86_400 * SECOND


class Row(NamedTuple):
    id: str
    time: int
    card: str | None = "c"
    shop: str | None = "s"
    amount: float | None = 1.0
    fraud_at: int | None = None
    good_at: int | None = None
    wanted: bool | None = True
    channel: str | None = None


CONDITIONS = {None: lambda row: True, "channel = 'web'": lambda row: row.channel == "web"}


def expected(rows, plan, events=()):
    """The entity features of each wanted row, by id."""
    return {
        row.id: [
            _value(row, events if it.table else rows, it, plan.lookback_micros)
            for it in plan.entity_features
        ]
        for row in rows
        if row.wanted
    }


def _value(row, rows, feature, lookback):
    def key(of, columns=feature.entities):
        return [getattr(of, column) for column in columns]

    if None in key(row):
        return math.nan
    now = row.time
    since = now - (seconds(feature.window) * SECOND if feature.window else lookback)
    oldest, newest = min(since, now - lookback), now - seconds(feature.delay or "0s") * SECOND
    own = [
        it
        for it in rows
        if key(it, feature.matches or feature.entities) == key(row) and oldest < it.time <= newest
        if CONDITIONS[feature.condition](it)
    ]
    before = [it for it in own if it.time < now]
    seen = [it for it in own if it.time > since]
    earlier = [it for it in before if it.time > since]
    frauds = [it for it in before if it.fraud_at is not None and since < it.fraud_at <= now]
    goods = [
        it
        for it in before
        if it.good_at is not None and since < it.good_at <= now
        if it.fraud_at is None or it.fraud_at > now
    ]

    def days_since(pick, some):
        return (now - pick(it.time for it in some)) / DAY if some else None

    def fraud_run():
        if not any(all(fraud.time > good.time for good in goods) for fraud in frauds):
            return 0
        return min(days_since(min, frauds), days_since(max, goods) or math.inf)

    def nth_last():
        values = sorted((it.time, *(_amounts([it]) or [math.inf])) for it in earlier)
        value = values[-feature.n][1] if len(values) >= feature.n else math.inf
        return None if value == math.inf else value

    value = {
        "count": lambda: len(seen),
        "sum": lambda: sum(_amounts(seen)),
        "mean": lambda: _mean(seen),
        "max": lambda: max(_amounts(seen), default=None),
        "min": lambda: min(_amounts(seen), default=None),
        "std": lambda: statistics.stdev(_amounts(seen)) if len(_amounts(seen)) > 1 else None,
        "distinct": lambda: len({getattr(it, feature.of) for it in seen} - {None}),
        "last": nth_last,
        "amount_to_mean": lambda: _ratio(_mean([row]), _mean(earlier)),
        "amount_to_good_mean": lambda: _ratio(_mean([row]), _mean(goods)),
        "max_to_mean": lambda: _ratio(max(_amounts(seen), default=None), _mean(before)),
        "days_since_last": lambda: days_since(max, earlier),
        "days_since_first": lambda: days_since(min, earlier),
        "fraud_count": lambda: len(frauds),
        "fraud_rate": lambda: _ratio(len(frauds), len(frauds) + len(goods)),
        "days_since_first_fraud": lambda: days_since(min, frauds),
        "days_since_last_fraud": lambda: days_since(max, frauds),
        "days_since_last_good": lambda: days_since(max, goods),
        "days_of_fraud_run": fraud_run,
        "fraud_mean_to_good_mean": lambda: _ratio(_mean(frauds), _mean(goods)),
        "meetings": lambda: len(earlier),
    }[feature.statistic]()
    return math.nan if value is None else float(value)


def _amounts(rows):
    return [
        Fraction(it.amount) for it in rows if it.amount is not None and math.isfinite(it.amount)
    ]


def _mean(rows):
    return _ratio(sum(_amounts(rows)), len(_amounts(rows)))


def _ratio(above, below):
    return None if above is None or not below else Fraction(above) / below
