"""Reads the sources of `labels`, and settles what each has said about a row."""

import time
from dataclasses import dataclass
from datetime import date
from functools import partial, reduce

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.labels import LabelsConfig
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data.side_table import Wanted, read_columns
from fraud_spark.errors import naming
from fraud_spark.inference.bundle.feeds import DailyCounts
from fraud_spark.names import ID, TIME, VERDICT
from fraud_spark.runtime.clock import to_micros
from fraud_spark.runtime.threads import run_parallel

_SOURCE, _AT, _FRAUD = "_source", "_reported_at", "_says_fraud"


@dataclass(frozen=True)
class ReportCounts:
    """Of one source, where all that it says about a row is one report. Times are microseconds."""

    listed: int
    matched: int
    latest: int | None
    first_due: int | None
    """When the oldest of the rows that it matches is mature."""
    by_day: DailyCounts


@dataclass(frozen=True)
class Reports:
    """A row for each id and source: when it was first reported, first called fraud and first
    called good, whether it ever was called fraud, and the last word on it."""

    rows: DataFrame
    labels: LabelsConfig

    @classmethod
    def read(cls, spark: SparkSession, config: Config, unit: TimeUnit | None) -> "Reports":
        """Without what arrived from `labels_as_of` on."""
        labels, at, fraud = config.labels, F.col(_AT), F.col(_FRAUD)
        assert labels is not None
        tables = run_parallel([partial(_read, spark, labels, n, unit) for n in labels.sources])
        arrived = F.lit(True)
        if config.labels_as_of is not None:
            until = to_micros(config.labels_as_of, config.timezone, unit)
            arrived = at.isNull() | (F.unix_micros(at) < until)
        # Partitioned by id alone, the rows need no other shuffle until they are joined.
        listed = reduce(DataFrame.union, tables).where(fraud.isNotNull()).repartition(ID)
        by_source = listed.groupBy(ID, _SOURCE).agg(
            F.min(at).alias(_AT),
            F.min(F.when(arrived & fraud, at)).alias("first_fraud"),
            F.min(F.when(arrived & ~fraud, at)).alias("first_good"),
            F.bool_or(arrived & fraud).alias("ever_fraud"),
            # Of two words at one time, fraud wins.
            F.max(F.when(arrived, F.struct(at, fraud))).alias("last"),
        )
        return cls(by_source.where(arrived), labels)

    @property
    def has_reviews(self) -> bool:
        return any(source.is_reviews for source in self.labels.sources.values())

    def times(self) -> DataFrame:
        """For each id, its first `_fraud_report` and `_good_report` by any source, and whether one
        has an `_undated_fraud`."""
        undated = F.col("ever_fraud") & F.isnull("first_fraud")
        return self.rows.groupBy(ID).agg(
            F.min("first_fraud").alias("_fraud_report"),
            F.min("first_good").alias("_good_report"),
            F.bool_or(undated).alias("_undated_fraud"),
        )

    def frauds(self) -> DataFrame:
        """The ids on which a source that covers all rows has fraud as its last word."""
        return self.rows.where(~self._is_review & F.col("last")[_FRAUD]).select(ID).distinct()

    def verdicts(self) -> DataFrame:
        """For each reviewed id, the analysts' last word."""
        last = F.max("last")[_FRAUD].cast("int")
        return self.rows.where(self._is_review).groupBy(ID).agg(last.alias(VERDICT))

    def by_day(self) -> dict[str, DailyCounts]:
        counts = self.rows.groupBy(_SOURCE, _day().alias("day")).count().dropna().collect()
        return {
            name: DailyCounts(counts={day: n for source, day, n in counts if source == name})
            for name in self.labels.sources
        }

    def count(self, rows: DataFrame, due: Column) -> dict[str, ReportCounts]:
        """`due` is when one of `rows` is mature."""
        matched = self.rows.join(rows.select(ID, TIME), ID, "left")
        days = matched.groupBy(_SOURCE, _day().alias("day")).agg(
            F.count("*").alias("listed"),
            F.count(TIME).alias("matched"),
            latest_micros(F.col(_AT)).alias("latest"),
            F.min(F.unix_micros(due)).alias("due"),
            F.min(F.when(F.year(TIME).between(1, 9998), F.to_date(TIME))).alias("oldest"),
        )
        found = [day.asDict() for day in days.collect()]
        return {
            name: _added_up([day for day in found if day[_SOURCE] == name])
            for name in self.labels.sources
        }

    @property
    def _is_review(self) -> Column:
        return F.col(_SOURCE).isin([n for n, s in self.labels.sources.items() if s.is_reviews])


def latest_micros(times: Column) -> Column:
    """A date in the future is a placeholder or a typo, and says nothing about freshness."""
    instant = F.unix_micros(times)
    return F.max(F.when(instant <= time.time_ns() // 1_000, instant))


def _read(spark: SparkSession, labels: LabelsConfig, name: str, unit: TimeUnit | None) -> DataFrame:
    source, setting = labels.sources[name], labels.setting(name)
    wanted: dict[str, Wanted] = {source.key: "text", source.time: "time"}
    wanted |= {source.label: "label"} if source.label else {}
    with (
        naming("`input.", f"`{setting}."),
        naming("columns.positive", f"{setting}.positive"),
        naming("columns.negative", f"{setting}.negative"),
    ):
        rows = read_columns(
            spark,
            source,
            wanted,
            time_unit=unit,
            positive=source.positive,
            negative=source.negative,
        )
    fraud = F.col("c2") == 1 if source.label else F.lit(True)
    return rows.select("c0", "c1", fraud, F.lit(name)).toDF(ID, _AT, _FRAUD, _SOURCE)


def _day() -> Column:
    return F.when(F.year(_AT).between(1, 9998), F.to_date(_AT))


def _added_up(days: list[dict]) -> ReportCounts:
    def known(name: str) -> list:
        return [day[name] for day in days if day[name] is not None]

    # A report from before the rows, or from the future, would pass for a long pause.
    oldest = min(known("oldest"), default=date.min)
    dated = [day for day in days if day["day"] and day["latest"] is not None]
    return ReportCounts(
        listed=sum(known("listed")),
        matched=sum(known("matched")),
        latest=max(known("latest"), default=None),
        first_due=min(known("due"), default=None),
        by_day=DailyCounts(
            counts=dict(sorted((d["day"], d["listed"]) for d in dated if d["day"] >= oldest))
        ),
    )
