"""Stops scoring when the rows or the labels that history is built from have not arrived."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median_low

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import seconds
from fraud_spark.data.labels.maturity import label_delay_of
from fraud_spark.errors import GateFailed
from fraud_spark.evaluation.monitoring.feeds import (
    Shortfall,
    count_feeds,
    missing_rows,
    stale_labels,
    traffic_ratio,
)
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.feeds import DailyCounts, Feeds, days_before
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.names import FRAUD_AT, LABEL, TIME
from fraud_spark.runtime.clock import to_datetime
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.store.bundles import read_training_keys
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.row_hashes import unseen

_DAY = 86_400


@dataclass(frozen=True)
class HistoryGates:
    job: Job
    bundle: Bundle
    plan: HistoryPlan
    input_name: str

    def check(self, rows: DataFrame, to_score: Column) -> None:
        """`rows` are those to score and their look-back, with the arrival times of their labels."""
        labelled = F.when(F.col(LABEL).isNotNull(), F.col(TIME))
        newest = F.max(F.unix_micros(F.col(FRAUD_AT) if self.job.config.labels else labelled))
        scored = rows.where(to_score & F.year(TIME).between(1, 9998)).groupBy(F.to_date(TIME))
        jobs: list = [lambda: count_feeds(rows), rows.agg(newest).collect, scored.count().collect]
        now, ((newest_micros,),), counts = run_parallel(jobs)
        # A few misdated rows have no history to speak of, and must not stop all the others.
        if not (days := DailyCounts(counts=dict(counts)).active_days):
            return
        if self.plan.uses_labels and newest_micros is not None:
            self.job.run.newest_label = f"{to_datetime(newest_micros, 'UTC').isoformat()}Z"
        then = self.bundle.feeds or self._assumed(rows, now, days)
        self._check_rows(then.rows, now.rows, days)
        if self.plan.uses_labels:
            self._check_labels(then, now, days, newest_micros)

    @property
    def _look_back_days(self) -> int:
        return self.plan.lookback_micros // 1_000_000 // _DAY

    def _check_rows(self, then: DailyCounts, now: DailyCounts, days: Collection[date]) -> None:
        lengths = {feature.window_micros or 0 for feature in self.plan.entity_features}
        windows = {self._look_back_days, *(length // 1_000_000 // _DAY for length in lengths)}
        limit = self.job.config.gates.max_missing_history
        if found := missing_rows(then, now, days, windows, limit):
            raise GateFailed(
                f"The history of {found.day} is incomplete: {self.input_name} has "
                f"{_told(found, 'rows')}. The model looks back {self._look_back_days} days. Load "
                "those days or, if they had no traffic, raise gates.max_missing_history."
            )

    def _check_labels(
        self, then: Feeds, now: Feeds, days: Collection[date], newest_micros: int | None
    ) -> None:
        config, schema = self.job.config, self.bundle.input_schema
        visible, wait = self._look_back_days, label_delay_of(config) or "0s"
        if config.labels:
            name = f"The labels table {config.labels.table or config.labels.path}"
            feeds = {"reports of these rows": (then.frauds, now.frauds)}
        else:
            name = f'The label "{config.columns.label or schema.original_name(schema.label or "")}"'
            visible -= seconds(wait) // _DAY
            feeds = {
                f"labels that fell due (after {wait})": (then.labels, now.labels),
                f"frauds that fell due (after {wait})": (then.frauds, now.frauds),
            }
        limit = config.gates.max_label_staleness
        max_days = None if limit is None else seconds(limit) / _DAY
        traffic = traffic_ratio(then.rows, now.rows)
        for what, counts in feeds.items():
            if found := stale_labels(*counts, days, traffic, visible, max_days):
                newest = "The look-back has none"
                if newest_micros is not None:
                    newest = (
                        f"Its newest is of {to_datetime(newest_micros, config.timezone):%Y-%m-%d}"
                    )
                raise GateFailed(
                    f"{name} has stopped arriving, so the scores of {found.day} would miss known "
                    f"fraud: there are {_told(found, what)}. {newest}. Mend that feed or, to "
                    "score without it, raise gates.max_label_staleness."
                )

    def _assumed(self, rows: DataFrame, now: Feeds, days: Sequence[date]) -> Feeds:
        """For a bundle with no record of its feeds. Every week should be like those that are there,
        unless these rows begin with the training table's own."""
        present, frauds = now.rows.active_days, now.frauds
        span = days_before(days[-1], (days[-1] - days[0]).days + self._look_back_days)
        if span and present[0] > span[-1] and self._were_trained_on(rows, present[0]):
            span = [day for day in span if day >= present[0]]
        weekdays, usual = {day.weekday() for day in present}, median_low(map(now.rows.on, present))
        expected = {day: usual for day in (*span, *days) if day.weekday() in weekdays}
        if not frauds.counts:
            rate = sum(band.share * (band.rate or 0) for band in self.bundle.profile.bands)
            wait = timedelta(seconds=seconds(label_delay_of(self.job.config) or "0s"))
            frauds = DailyCounts(counts={day + wait: round(rate * usual) for day in present})
        if len(present) > 1 and all(day.day == 1 for day in present):  # Dated by the month.
            expected = now.rows.counts
        return Feeds(rows=DailyCounts(counts=expected), labels=now.labels, frauds=frauds)

    def _were_trained_on(self, rows: DataFrame, day: date) -> bool:
        if self.job.config.output is None:  # A caller of the API has passed all that there is.
            return True
        keys = read_training_keys(self.job.warehouse.registry.folder(self.bundle.version))
        first = rows.where(F.to_date(TIME) == day)
        return unseen(first, keys, self.bundle.input_schema, own_input=True).count() < first.count()


def _told(found: Shortfall, what: str) -> str:
    first, last = found.short[0], found.short[-1]
    when = f"{len(found.short)} days from {first} to {last}" if first < last else str(first)
    return f"{found.found:,} {what} on {when}, where about {found.expected:,.0f} are expected"
