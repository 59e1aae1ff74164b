"""Precision at k by day, since a team reviews k rows a day and not k in a month."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.blocks import UNUSABLE, counts_by_key, runs
from fraud_spark.evaluation.metrics.counts import BAD, GOOD
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL, DAY, Grain, period_of
from fraud_spark.names import LABEL, SCORE, WEIGHT

DailyPrecision = dict[tuple[str, int], list[tuple[str, float]]]
"""By part and model (a position among the score columns), each day's period and precision."""
NOT_BY_DAY = {
    "precision_at_k": Metric(None, note="goes by day, and not for segments or training rows")
}
_KEYS = ("part", "model", "day")
_SCHEMA = "part string, model int, day int, score double, rows double, bad double"


def precision_by_day(
    rows: DataFrame, scores: Sequence[str], k: int, part: Column, grain: Grain | None
) -> DailyPrecision:
    """A day with fewer than k rows uses those it has."""
    long = rows.where(F.col(DAY).isNotNull()).select(
        part.alias("part"),
        F.unix_date(DAY).alias("day"),
        F.posexplode(F.array(*scores).cast("array<double>")).alias("model", SCORE),
        LABEL,
        *([F.col(WEIGHT).cast("double")] if WEIGHT in rows.columns else []),
    )
    tops = long.mapInArrow(lambda batches: _tops(batches, k), _SCHEMA).repartition(*_KEYS)
    ties = tops.groupBy(*_KEYS, "score").agg(*(F.sum(n).alias(n) for n in ("rows", "bad")))
    ranking, size = Window.partitionBy(*_KEYS).orderBy(F.desc("score")), F.col("rows")
    reached = F.sum(size).over(ranking.rowsBetween(Window.unboundedPreceding, Window.currentRow))
    taken = ties.withColumn("taken", F.greatest(F.lit(0), F.least(size, k - reached + size)))
    precision = F.sum(F.col("taken") * F.col("bad") / size) / F.sum("taken")
    period = period_of(F.date_from_unix_date("day"), grain or "day")
    days = taken.groupBy(*_KEYS).agg(precision.alias("precision"))
    daily = defaultdict(list)
    for row in sorted(days.select("part", "model", period, "precision").collect()):
        daily[row[:2]].append(row[2:])
    return dict(daily)


def precision_at_k(
    daily: DailyPrecision, key: tuple[str, int], period: str, k: int
) -> dict[str, Metric]:
    values = days_in(daily, key, period)
    note = f"k = {k} a day, the mean over {len(values):,} day{'s' * (len(values) != 1)}"
    metric = Metric(fmean(values), note=note) if values else Metric(None, note="no row has a time")
    return {"precision_at_k": metric}


def days_in(daily: DailyPrecision, key: tuple[str, int], period: str) -> list[float]:
    return [value for its_period, value in daily.get(key, []) if period in (ALL, its_period)]


def _tops(batches: Iterable[pa.RecordBatch], k: int) -> Iterator[pa.RecordBatch]:
    """The scores that reach a day's top k within a run of rows, as no others can overall."""
    for run in runs(batches):
        for key, counts in counts_by_key(run, _KEYS):
            if key == UNUSABLE:  # The other metrics refuse these rows.
                continue
            sizes = counts.sums[GOOD] + counts.sums[BAD]
            top = slice(np.searchsorted(sizes.cumsum(), k) + 1)
            (part, model, day), length = json.loads(key), len(sizes[top])
            keys = [pa.repeat(part, length), *(np.full(length, n, np.int32) for n in (model, day))]
            columns = [*keys, counts.score[top], sizes[top], counts.sums[BAD, top]]
            yield pa.record_batch(columns, [*_KEYS, "score", "rows", "bad"])
