"""Whether rows find their side tables' rows as often as they did in training."""

from collections.abc import Collection
from datetime import date
from math import sqrt

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.inference.bundle.matches import Matches
from fraud_spark.names import MATCHED, TIME

_MIN_UNMATCHED = 10
_SURE_TO_MATCH = 50
"""Where so many matches are expected, none at all is no chance, however sparse the table."""


def count_matches(rows: DataFrame) -> dict[str, Matches]:
    """For each table that the rows were joined to. With none, there is no pass."""
    marks = [name for name in rows.columns if name.startswith(MATCHED)]
    if not marks:
        return {}
    day = F.when(F.year(TIME).between(1, 9998), F.to_date(TIME))
    days = rows.groupBy(day).agg(F.count("*"), *map(F.count, marks)).collect()
    by_day = sorted((row[0] or date.min, *row[1:]) for row in days)
    return {
        mark.removeprefix(MATCHED): Matches(days={row[0]: (row[1], row[at]) for row in by_day})
        for at, mark in enumerate(marks, 2)
        if by_day
    }


def first_short_day(training: Matches, current: Matches, max_drop: float) -> date | None:
    """Each day is judged alone, so that a backfill stops where its nights would have."""
    for day, (rows, matched) in sorted(current.days.items()):
        rate = training.expected_rate(day)
        shortfall, chance = rows * rate - matched, 4 * sqrt(rows * rate * (1 - rate))
        if shortfall > max(max_drop * rows, chance) and shortfall >= _MIN_UNMATCHED:
            return day
    return None


def first_empty_day(training: Matches, current: Matches, among: Collection[date]) -> date | None:
    """A sparse table, such as a watch list, can vanish without the rate falling far."""
    for day, (rows, matched) in sorted(current.days.items()):
        if day in among and not matched and rows * training.expected_rate(day) >= _SURE_TO_MATCH:
            return day
    return None
