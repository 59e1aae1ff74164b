"""Stops scoring when the rows or the labels that history is built from have not arrived."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median_low

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import seconds
from fraud_spark.data.ids import find_duplicate
from fraud_spark.data.labels.maturity import label_delay_of
from fraud_spark.data.table import InputTable, RowCounts
from fraud_spark.errors import GateFailed
from fraud_spark.evaluation.monitoring.feeds import (
    missing_rows,
    stale_labels,
    traffic_ratio,
)
from fraud_spark.features.history.census import Census
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.feeds import DailyCounts, Feeds, days_before
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.names import ID, TIME
from fraud_spark.runtime.clock import to_datetime
from fraud_spark.store.bundles import read_training_keys
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.label_sources import check_sources
from fraud_spark.workflows.stages.reading import reject_reasons, stop_on_lacking_file
from fraud_spark.workflows.stages.row_hashes import drop_training_rows
from fraud_spark.workflows.stages.scoring.rows import LookBack, history_columns
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows

_DAY = 86_400


def check_history(batch: SelectedRows, look_back: LookBack) -> None:
    """Call it once the history has been computed, and before anything is written."""
    job, bundle, plan = batch.job, batch.bundle, batch.bundle.history
    if not (plan and look_back.census):
        return
    for table in look_back.tables:
        stop_on_lacking_file(job, table, [*history_columns(bundle), table.schema.amount])
    census = check_rows(batch, look_back, job.config.gates.max_reject_share)
    name = job.config.input.table or job.config.input.path or batch.table.name
    _FeedGates(job, bundle, plan, name).check(look_back.rows, census)


def check_rows(batch: SelectedRows, look_back: LookBack, max_reject_share: float = 1) -> Census:
    """The look-back is read again only where the census has found something to explain."""
    census = Census.total(look_back.census.values() if look_back.census else ())
    for table in look_back.tables if census.timeless else ():
        _record_rejects(batch.job, table, table.count(classes=False), max_reject_share)
    if census.repeated_hashes and batch.table.schema.id:
        for table in look_back.tables:
            table.check_ids()
        if duplicate := find_duplicate(look_back.rows.dropna(subset=TIME), F.xxhash64(ID)):
            raise batch.table.repeated_id(*duplicate)
    return census


def _record_rejects(job: Job, table: InputTable, counts: RowCounts, limit: float) -> None:
    """A row that is rejected in the look-back changes the history of the rows to score."""
    # A row with no time has no day. It was counted with the selected rows.
    if not (rejected := counts.rejected - counts.undated):
        return
    job.run.counts["look_back_rejected"] = job.run.counts.get("look_back_rejected", 0) + rejected
    share = rejected / (counts.usable + rejected)
    problem = (
        f"In the look-back, {rejected:,} rows ({share:.1%}) of {table.name} cannot be used: "
        f"{reject_reasons(counts)}."
    )
    if share > limit:
        raise GateFailed(
            f"{problem} That is over the limit of {limit:.1%}, and the history would be wrong. "
            "Mend them, or raise gates.max_reject_share."
        )
    job.note(problem)


@dataclass(frozen=True)
class _FeedGates:
    job: Job
    bundle: Bundle
    plan: HistoryPlan
    input_name: str

    def check(self, rows: DataFrame, census: Census) -> None:
        by_day = census.by_day(self.job.config.timezone)
        current = Feeds(rows=by_day["rows"], labels=by_day["labels"], frauds=by_day["frauds"])
        newest_micros = census.newest_micros("report" if self.job.config.labels else "labelled")
        # A few misdated rows have no history to speak of, and must not stop all the others.
        if not (days := by_day["wanted"].active_days):
            return
        if self.plan.uses_labels and newest_micros is not None:
            self.job.run.newest_label = f"{to_datetime(newest_micros, 'UTC').isoformat()}Z"
        training = self.bundle.feeds or self._assume_feeds(rows, current, days)
        self._check_rows(training.rows, current.rows, days)
        if self.plan.uses_labels:
            self._check_labels(training, current, days, newest_micros)

    @property
    def _look_back_days(self) -> int:
        return self.plan.lookback_micros // 1_000_000 // _DAY

    def _check_rows(
        self, training: DailyCounts, current: DailyCounts, days: Collection[date]
    ) -> None:
        lengths = {
            feature.window_micros or 0 for feature in self.plan.entity_features if not feature.table
        }
        windows = {self._look_back_days, *(length // 1_000_000 // _DAY for length in lengths)}
        limit = self.job.config.gates.max_missing_history
        if shortfall := missing_rows(training, current, days, windows, limit):
            raise GateFailed(
                f"The history of {shortfall.day} is incomplete: {self.input_name} has "
                f"{shortfall.describe('rows')}. The model looks back {self._look_back_days} "
                "days. Load those days or, if they had no traffic, raise gates.max_missing_history."
            )

    def _check_labels(
        self, training: Feeds, current: Feeds, days: Collection[date], newest_micros: int | None
    ) -> None:
        config, schema = self.job.config, self.bundle.input_schema
        visible, wait = self._look_back_days, label_delay_of(config) or "0s"
        if config.labels:
            name = f"The labels table {config.labels.location}"
            feeds = {"reports of these rows": (training.frauds, current.frauds)}
        else:
            name = f'The label "{config.columns.label or schema.original_name(schema.label or "")}"'
            visible -= seconds(wait) // _DAY
            feeds = {
                f"labels that fell due (after {wait})": (training.labels, current.labels),
                f"frauds that fell due (after {wait})": (training.frauds, current.frauds),
            }
        limit = config.gates.max_label_staleness
        max_days = None if limit is None else seconds(limit) / _DAY
        traffic = traffic_ratio(training.rows, current.rows)
        check_sources(self.job, self.bundle, days, traffic)
        for what, counts in feeds.items():
            if shortfall := stale_labels(*counts, days, traffic, visible, max_days):
                newest = "The look-back has none"
                if newest_micros is not None:
                    newest = f"Its newest is of {to_datetime(newest_micros, config.timezone):%F}"
                raise GateFailed(
                    f"{name} has stopped arriving, so the scores of {shortfall.day} would miss "
                    f"known fraud: there are {shortfall.describe(what)}. {newest}. Mend that "
                    "feed or, to score without it, raise gates.max_label_staleness."
                )

    def _assume_feeds(self, rows: DataFrame, current: Feeds, days: Sequence[date]) -> Feeds:
        """For a bundle with no record of its feeds. Every week should be like those that are there,
        unless these rows begin with the training table's own."""
        present, frauds = current.rows.active_days, current.frauds
        span = days_before(days[-1], (days[-1] - days[0]).days + self._look_back_days)
        if span and present[0] > span[-1] and self._were_trained_on(rows, present[0]):
            span = [day for day in span if day >= present[0]]
        between = days_before(present[-1], (present[-1] - present[0]).days)
        closed = {day.weekday() for day in between} - {day.weekday() for day in present}
        usual = median_low(map(current.rows.on, present))
        expected = {day: usual for day in (*span, *days) if day.weekday() not in closed}
        if not frauds.counts:
            rate = sum(band.share * (band.rate or 0) for band in self.bundle.profile.bands)
            wait = timedelta(seconds=seconds(label_delay_of(self.job.config) or "0s"))
            frauds = DailyCounts(counts={day + wait: round(rate * usual) for day in present})
        if len(present) > 1 and all(day.day == 1 for day in present):  # Dated by the month.
            expected = current.rows.counts
        return Feeds(rows=DailyCounts(counts=expected), labels=current.labels, frauds=frauds)

    def _were_trained_on(self, rows: DataFrame, day: date) -> bool:
        if self.job.config.output is None:  # A caller of the API has passed all that there is.
            return True
        keys = read_training_keys(self.job.warehouse.registry.folder(self.bundle.version))
        first = rows.where(F.to_date(TIME) == day)
        unseen = drop_training_rows(first, keys, self.bundle.input_schema, same_input=True)
        return unseen.count() < first.count()
