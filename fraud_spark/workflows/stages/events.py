"""Adds the aggregates of events tables to rows, and stops a job whose events have not arrived.

These aggregates need no other row of the input. So they are added before the rest of history, and
count in the input hash, by which `--new` notices a late or corrected event.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from math import ceil

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import seconds
from fraud_spark.data.hashes import events_hash
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources.scan import reading
from fraud_spark.data.table import RowCounts
from fraud_spark.data.tables.events import read_events
from fraud_spark.data.tables.side import SideTable
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.monitoring.event_feeds import DAY, Arrivals
from fraud_spark.evaluation.monitoring.feeds import missing_rows
from fraud_spark.features.history.frame import add_history
from fraud_spark.inference.bundle.feeds import DailyCounts, EventFeed
from fraud_spark.inference.bundle.history_plan import (
    SECOND,
    ZERO_WITHOUT_EVENTS,
    HistoryFeature,
    HistoryPlan,
)
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import EVENTS_HASH, MATCHED, TIME
from fraud_spark.runtime.clock import to_datetime, to_micros
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.workflows.job import Job


@dataclass(frozen=True)
class EventsTable:
    name: str
    features: list[HistoryFeature]
    rows: DataFrame
    arrivals: Arrivals

    @classmethod
    def read(
        cls, job: Job, name: str, schema: InputSchema, plan: HistoryPlan, first: int, last: int
    ) -> "EventsTable":
        """For rows of these times. It is read from midnight, so that its days can be counted."""
        features, zone = [f for f in plan.entity_features if f.table == name], job.config.timezone
        begins = to_datetime(first, zone).date()
        back = min(ceil(_reach(features) / DAY) + 1, (begins - date.min).days - 1)
        start = to_micros(first_day := begins - timedelta(back), zone)
        table = SideTable.open(job.spark, job.config, name, schema.tables[name], (start, last + 1))
        rows, notes = read_events(table, features, job.config)
        job.note(*notes)
        with reading(table.scan.name):
            rows = checkpoint(rows)
        return cls(name, features, rows, Arrivals.of(rows, start, first_day))

    @property
    def has_match(self) -> str:
        """SQL: whether one of the aggregates has found an event."""
        return " OR ".join(
            f"nanvl({quoted(f.name)}, 0) != 0"
            if f.statistic in ZERO_WITHOUT_EVENTS
            else f"NOT isnan({quoted(f.name)})"
            for f in self.features
        )


@dataclass(frozen=True)
class Events:
    """What the aggregates of some rows read. For a plan with no events table, nothing."""

    job: Job
    plan: HistoryPlan | None = None
    tables: list[EventsTable] = field(default_factory=list)

    @classmethod
    def read(
        cls, job: Job, schema: InputSchema, plan: HistoryPlan | None, counts: RowCounts
    ) -> "Events":
        if not (plan and plan.tables):
            return cls(job)
        # With no rows, any time will do.
        times = counts.first_micros or 0, counts.last_micros or 0
        tables = [EventsTable.read(job, name, schema, plan, *times) for name in plan.tables]
        return cls(job, plan.of_events, tables)

    def add_to(self, rows: DataFrame) -> DataFrame:
        """With the aggregates, their hash, and a MATCHED mark for each table."""
        if self.plan is None:
            return rows
        events = {table.name: table.rows for table in self.tables}
        rows = add_history(rows, self.plan, F.lit(True), events)
        marks = (
            f"IF({t.has_match}, true, NULL) AS {quoted(MATCHED + t.name)}" for t in self.tables
        )
        hashed = events_hash([*map(quoted, self.plan.features)])
        return checkpoint(rows.selectExpr("*", *marks, f"{hashed} {EVENTS_HASH}"))

    @property
    def feeds(self) -> dict[str, EventFeed]:
        return {table.name: table.arrivals.feed for table in self.tables}

    @property
    def full_from(self) -> list[int]:
        """For each table, the first time that has whole windows of its events before it."""
        return [
            t.arrivals.hours[0].first - t.arrivals.feed.longest_pause + _reach(t.features)
            for t in self.tables
            if t.arrivals.hours
        ]

    def aged_out(self, training: Mapping[str, EventFeed]) -> Column:
        """True for a row whose window reaches back to events that have since been deleted."""
        aged = F.lit(False)
        for table in self.tables:
            if table.arrivals.has_lost_its_start(training[table.name]):
                whole_from = table.arrivals.hours[0].first + _reach(table.features)
                aged |= F.unix_micros(TIME) < whole_from
        return aged

    def stop_if_undated(self, rows: DataFrame) -> None:
        """An event that has only its day would be seen by that day's rows before it happened."""
        time = F.col(TIME)
        has_clock = (time != F.date_trunc("day", time)) & (F.unix_micros(time) % DAY != 0)
        for table in self.tables:
            if table.features[0].delay or not table.arrivals.hours:
                continue
            if table.rows.where(has_clock).isEmpty() and not rows.where(has_clock).isEmpty():
                raise BadInput(
                    f'The events of "{table.name}" have days with no time of day, so a row could '
                    f"see those that came after it. Set tables.{table.name}.delay to 1d or, if "
                    "they are known when their day begins, to 0s."
                )

    def stop_if_missing(self, rows: DataFrame, training: Mapping[str, EventFeed]) -> None:
        """Each day of these rows is judged as its own night would have judged it."""
        if not self.tables:
            return
        dated = rows.where(F.year(TIME).between(1, 9998)).groupBy(F.to_date(TIME))
        days = dated.agg(F.count("*"), F.max(F.unix_micros(TIME))).collect()
        # A few misdated rows have no events to speak of, and must not stop all the others.
        active = DailyCounts(counts={day: count for day, count, _ in days}).active_days
        last_times = {day: last for day, _, last in sorted(days) if day in active}
        for table in self.tables if last_times else ():
            self._check_newest(table, training[table.name], last_times)
            self._check_days(table, training[table.name], active)

    def _check_newest(
        self, table: EventsTable, training: EventFeed, last_times: Mapping[date, int]
    ) -> None:
        config, delay = self.job.config, table.features[0].delay_micros
        limit = config.gates.max_event_staleness
        micros = None if limit is None else seconds(limit) * SECOND
        for day, last in last_times.items():
            due = day - timedelta(delay // DAY)
            if table.arrivals.is_stale(training, last - delay, due, micros):
                newest = "It has none in their windows"
                if (time := table.arrivals.newest(last - delay)) is not None:
                    newest = f"Its newest by then is of {to_datetime(time, config.timezone):%F %R}"
                raise GateFailed(
                    f'The table "{table.name}" has stopped arriving, so the rows of {day} would '
                    f"miss events. {newest}. Load them, select earlier rows, set its `delay` if "
                    "it is always late, or raise gates.max_event_staleness."
                )

    def _check_days(self, table: EventsTable, training: EventFeed, days: list[date]) -> None:
        late = timedelta(table.features[0].delay_micros // DAY)
        windows = {ceil((f.window_micros or 0) / DAY) - late.days for f in table.features}
        current, limit = table.arrivals.feed.events, self.job.config.gates.max_missing_history
        due = [day - late for day in days]
        if shortfall := missing_rows(training.events, current, due, windows, limit):
            raise GateFailed(
                f'The events of {shortfall.day + late} are incomplete: the table "{table.name}" '
                f"has {shortfall.describe('events')}. Load those days or, if they had none, raise "
                "gates.max_missing_history."
            )


def _reach(features: list[HistoryFeature]) -> int:
    return max(feature.window_micros or 0 for feature in features)
