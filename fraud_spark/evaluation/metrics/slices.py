"""Breaks rows down by period and by segment, into a bounded number of slices."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from fraud_spark.names import SEGMENT

Grain = Literal["day", "month", "quarter"]
ALL, OTHER, MISSING = "all", "(other)", "(missing)"
DAY = "_day"
MAX_LEVELS = 20
_FORMATS = {"day": "yyyy-MM-dd", "month": "yyyy-MM", "quarter": "yyyy-'Q'Q"}
_MAX_DAYS: dict[Grain, int] = {"day": 62, "month": 1096}


def period_of(day: Column, grain: Grain) -> Column:
    """2024-03-05, 2024-03 or 2024-Q1."""
    return F.date_format(day, _FORMATS[grain])


def grain_for(first: date, last: date) -> Grain:
    """The finest that gives a readable number of periods."""
    fitting = (grain for grain, days in _MAX_DAYS.items() if (last - first).days < days)
    return next(fitting, "quarter")


def segment_columns(rows: DataFrame) -> list[str]:
    return [name for name in rows.columns if name.startswith(SEGMENT)]


def common_levels(rows: DataFrame) -> dict[str, list[str]]:
    """The commonest levels of each segment column. One that is met once may be a person's name."""
    columns = segment_columns(rows)
    if not columns:
        return {}
    cells = (F.struct(F.lit(name).alias("name"), F.col(name).alias("level")) for name in columns)
    counts = rows.select(F.inline(F.array(*cells))).dropna().groupBy("name", "level").count()
    rank = F.row_number().over(Window.partitionBy("name").orderBy(F.desc("count"), "level"))
    ranked = counts.where(F.col("count") > 1).withColumn("rank", rank)
    levels = defaultdict(list)
    for name, level, *_ in ranked.where(F.col("rank") <= MAX_LEVELS).collect():
        levels[name].append(level)
    return {name: levels[name] for name in columns}


def slices_of(levels: Mapping[str, Sequence[str]], grain: Grain | None) -> list[Column]:
    """For each way to break a row down, a struct of its `period` and its `segment`."""
    whole = F.lit(ALL)
    pairs = [(period_of(F.col(DAY), grain), whole)] if grain else []
    pairs += [(whole, _segment(name, common)) for name, common in levels.items()]
    return [slice_of(*pair) for pair in pairs]


def slice_of(period: Column, segment: Column) -> Column:
    return F.struct(period.alias("period"), segment.alias("segment"))


def _segment(name: str, common: Sequence[str]) -> Column:
    level = F.col(name)
    shown = F.when(level.isNull(), MISSING).when(level.isin(*common), level).otherwise(OTHER)
    return F.concat(F.lit(f"{name.removeprefix(SEGMENT)}="), shown)
