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
from fraud_spark.evaluation.metrics.card_precision import DailyPrecision
from fraud_spark.evaluation.metrics.counts import BAD, GOOD
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL, DAY, Grain, period_of
from fraud_spark.names import LABEL, SCORE, WEIGHT

NOT_BY_DAY = {
    "precision_at_k": Metric(None, note="goes by day, and not for segments or training rows")
}
_KEYS = ("part", "model", "day")
_SCHEMA = "part string, model int, day int, score double, rows double, bad double"


def precision_by_day(
    rows: DataFrame, scores: Sequence[str], k: int, *, part: Column, grain: Grain | None
) -> dict[tuple[str, int], DailyPrecision]:
    """By part and position in `scores`. A day with fewer than k rows uses those it has."""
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
    found = defaultdict(list)
    for its_part, model, *day in sorted(
        days.select("part", "model", period, "precision").collect()
    ):
        found[its_part, model].append(tuple(day))
    return dict(found)


def precision_at_k(days: DailyPrecision, period: str, k: int) -> dict[str, Metric]:
    shares = [share for own, share in days if period in (ALL, own)]
    note = f"k = {k} a day, the mean over {len(shares):,} day{'s' * (len(shares) != 1)}"
    found = Metric(fmean(shares), note=note) if shares else Metric(None, note="no row has a time")
    return {"precision_at_k": found}


def _tops(batches: Iterable[pa.RecordBatch], k: int) -> Iterator[pa.RecordBatch]:
    """The scores that reach a day's top k within a run of rows, as no others can overall."""
    for run in runs(batches):
        for key, counts in counts_by_key(run, _KEYS):
            if key == UNUSABLE:  # The other measures refuse these rows.
                continue
            sizes = counts.sums[GOOD] + counts.sums[BAD]
            top = slice(np.searchsorted(sizes.cumsum(), k) + 1)
            (part, model, day), length = json.loads(key), len(sizes[top])
            keys = [pa.repeat(part, length), *(np.full(length, n, np.int32) for n in (model, day))]
            columns = [*keys, counts.score[top], sizes[top], counts.sums[BAD, top]]
            yield pa.record_batch(columns, [*_KEYS, "score", "rows", "bad"])
