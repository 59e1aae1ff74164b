"""Times entity history beside Spark's range windows, and on even keys beside skewed ones.

    python benchmarks/history.py --rows 10000000

Memory is read from /proc, so this runs on Linux, in local mode. Range windows use no Python: the
memory on their line is that of an idle worker.
"""

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.history import HistoryConfig
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.frame import add_history
from fraud_spark.inference.bundle.history_plan import HistoryFeature, HistoryPlan
from fraud_spark.runtime.cluster import task_slots
from fraud_spark.runtime.session import get_session, job_settings

DAY = 86_400_000_000
DELAY = 7 * DAY


class Case(NamedTuple):
    name: str
    hot_percent: int = 0
    days: int = 90
    tick: int = 1
    late_reports: bool = False


EVEN = Case("even keys")
SKEWED = (
    Case("one merchant has half the rows", 50),
    Case("... all inside one look-back", 50, days=30),
    Case("... with times in whole days", 50, tick=DAY),
    Case("... with chargebacks up to 30 days late", 50, late_reports=True),
)


def payments(spark: SparkSession, rows: int, per_entity: int, case: Case) -> DataFrame:
    def draw(seed: int, below: int) -> Column:
        return F.pmod(F.xxhash64("id", F.lit(seed)), F.lit(below))

    entities = max(1, rows // per_entity)
    at = 19_000 * DAY + draw(0, case.days * DAY // case.tick) * case.tick
    fraud = draw(1, 100) == 0
    report_after = draw(2, 30 * DAY) if case.late_reports else F.lit(DELAY)
    merchant = F.when(draw(3, 100) < case.hot_percent, -1).otherwise(draw(4, entities))
    return spark.range(rows).select(
        F.col("id").cast("string").alias(names.ID),
        F.timestamp_micros(at).alias(names.TIME),
        ((1 + draw(5, 50_000)) / 100).alias(names.AMOUNT),
        F.when(fraud, F.timestamp_micros(at + report_after)).alias(names.FRAUD_AT),
        F.when(~fraud | (report_after > DELAY), F.timestamp_micros(at + DELAY)).alias(
            names.GOOD_AT
        ),
        draw(6, entities).cast("string").alias("card"),
        merchant.cast("string").alias("merchant"),
    )


def with_range_windows(rows: DataFrame, plan: HistoryPlan) -> DataFrame:
    """The same features the usual way, which can express them only for a fixed label delay."""
    columns = {it.name: _windowed(it, plan.lookback_micros) for it in plan.entity_features}
    calendar = {"time__hour": F.hour, "time__weekday": F.weekday}
    columns |= {name: calendar[name](names.TIME) for name in plan.calendar_features}
    features = (column.cast("float").alias(name) for name, column in columns.items())
    return rows.withColumn("at", F.unix_micros(names.TIME)).select(*rows.columns, *features)


def _windowed(feature: HistoryFeature, lookback: int) -> Column:
    at, amount = F.col("at"), F.col(names.AMOUNT)
    fraud, good = F.col(names.FRAUD_AT).isNotNull(), F.col(names.GOOD_AT).isNotNull()
    length = feature.window_micros or lookback
    entity = Window.partitionBy(*feature.entities).orderBy(at)
    seen, earlier = entity.rangeBetween(1 - length, 0), entity.rangeBetween(1 - length, -1)
    known = entity.rangeBetween(1 - min(DELAY + length, lookback), -DELAY)
    frauds = F.count(names.FRAUD_AT).over(known)
    first_fraud = (at - F.min(F.when(fraud, at)).over(known)) / DAY
    last_fraud = (at - F.max(F.when(fraud, at)).over(known)) / DAY
    last_good = (at - F.max(F.when(good, at)).over(known)) / DAY
    under_way = last_fraud < F.coalesce(last_good, F.lit(lookback))
    usual = F.avg(amount).over(entity.rangeBetween(1 - lookback, -1))
    good_mean = F.avg(F.when(good, amount)).over(known)
    return {
        "count": F.count(at).over(seen),
        "sum": F.sum(amount).over(seen),
        "mean": F.avg(amount).over(seen),
        "max": F.max(amount).over(seen),
        "amount_to_mean": amount / F.avg(amount).over(earlier),
        "amount_to_good_mean": amount / good_mean,
        "max_to_mean": F.max(amount).over(seen) / usual,
        "days_since_last": (at - F.max(at).over(earlier)) / DAY,
        "days_since_first": (at - F.min(at).over(earlier)) / DAY,
        "fraud_count": frauds,
        "fraud_rate": F.try_divide(frauds, F.count(at).over(known)),
        "days_since_first_fraud": first_fraud,
        "days_since_last_fraud": last_fraud,
        "days_since_last_good": last_good,
        "days_of_fraud_run": F.when(under_way, F.least(first_fraud, last_good)).otherwise(0),
        "fraud_mean_to_good_mean": F.avg(F.when(fraud, amount)).over(known) / good_mean,
        "meetings": F.count(at).over(earlier),
    }[feature.statistic]


def check_agreement(rows: DataFrame, plan: HistoryPlan) -> None:
    ours, theirs = (
        found.toPandas().set_index(names.ID).sort_index()[plan.features].astype(float)
        for found in (add_history(rows, plan, F.lit(True)), with_range_windows(rows, plan))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def measure(name: str, build: Callable[[], DataFrame]) -> float:
    started, peak = time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(lambda: build().write.format("noop").mode("overwrite").save())
        while wait([job], timeout=0.25).not_done:
            peak = max([peak, *_worker_megabytes()])
        job.result()
    seconds = time.perf_counter() - started
    print(f"{name:<42}{seconds:>9.1f}{peak:>20.0f}", flush=True)
    return seconds


def _worker_megabytes() -> list[float]:
    """The resident memory of each Python worker that descends from this process."""
    parents, pages = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = (folder / "stat").read_text().rpartition(")")[2].split()
            parents[int(folder.name)], pages[int(folder.name)] = int(fields[1]), int(fields[21])
    generation = {os.getpid()}
    for _ in ("JVM", "daemon", "workers"):
        generation = {process for process, parent in parents.items() if parent in generation}
    return [pages[worker] * os.sysconf("SC_PAGE_SIZE") / 2**20 for worker in generation]


def main(
    rows: int = 10_000_000, rows_per_entity: int = 100, compared_rows: int = 1_000_000
) -> None:
    """Range windows are slow, so the two ways are compared on a smaller table."""
    spark = get_session()
    plan = plan_history(
        HistoryConfig(),
        entities=["card", "merchant"],
        has_amount=True,
        label_wait_seconds=DELAY // 10**6,
    )
    assert plan is not None
    with job_settings(spark, "UTC"), tempfile.TemporaryDirectory() as folder:

        def stored(case: Case, rows: int = rows) -> DataFrame:
            payments(spark, rows, rows_per_entity, case).write.parquet(folder, mode="overwrite")
            return spark.read.parquet(folder)

        def history(table: DataFrame) -> Callable[[], DataFrame]:
            return partial(add_history, table, plan, F.lit(True))

        # This also warms up both ways.
        check_agreement(payments(spark, min(rows, 50_000), rows_per_entity, EVEN), plan)
        print(f"{rows:,} rows, {len(plan.features)} features, {task_slots(spark)} cores")
        print(f"{'':<42}{'seconds':>9}{'largest worker, MB':>20}")
        table, size = stored(EVEN, compared_rows), f"{compared_rows:,} rows"
        windows = measure(f"range windows, {size}", partial(with_range_windows, table, plan))
        ours = measure(f"entity history, {size}", history(table))
        tenth = measure("a tenth of the rows", history(stored(EVEN, rows // 10)))
        even = measure(EVEN.name, history(stored(EVEN)))
        skewed = [measure(it.name, history(stored(it))) for it in SKEWED]
    print(f"On even keys, {windows / ours:.2f} times as fast as range windows.")
    print(f"Ten times the rows take {even / tenth:.1f} times as long.")
    print(f"The worst skew takes {max(skewed) / even:.2f} times the even-key time.")


if __name__ == "__main__":
    typer.run(main)
