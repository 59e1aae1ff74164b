"""The selected rows, read the way one model version expects them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from math import ceil

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import Span
from fraud_spark.data.extra_columns import ExtraColumns
from fraud_spark.data.table import InputTable, RowCounts, read_table
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.names import TIME
from fraud_spark.runtime.clock import to_datetime, to_micros, today
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.events import Events
from fraud_spark.workflows.stages.reading import record_counts, stop_on_rejects
from fraud_spark.workflows.stages.row_hashes import with_input_hash
from fraud_spark.workflows.stages.scoring.rows import (
    TO_SCORE,
    LookBack,
    check_assumptions,
    history_columns,
    with_look_back,
)
from fraud_spark.workflows.stages.selection import Selection

_DAY_MICROS = 86_400_000_000


@dataclass(frozen=True)
class SelectedRows:
    job: Job
    selection: Selection
    bundle: Bundle
    table: InputTable
    counts: RowCounts
    span: Span

    @classmethod
    def read(
        cls,
        job: Job,
        selection: Selection,
        bundle: Bundle,
        extras: ExtraColumns = (),
        span: Span | None = None,
        origin: DataFrame | None = None,
        check_ids: bool = True,
    ) -> "SelectedRows":
        check_assumptions(job.config, bundle)
        run, source = job.run, selection.source_name(job)
        run.source, run.period, run.model_version = source, selection.label, bundle.version
        span = span or selection.span(job.config, bundle.input_schema)
        table = read_table(
            job.spark,
            job.config,
            origin=origin or selection.input,
            schema=bundle.input_schema,
            span=span,
            extras=extras,
        )
        counts = _count_with_id_check(table) if check_ids else table.count(classes=False)
        record_counts(job, table, counts)
        # In a table of many days, a row with no time is no fault of the selected ones.
        shared = span != (None, None) and not (selection.input or job.config.input.date_partition)
        stop_on_rejects(job, table, counts, source, selection.label, counts.undated * shared)
        return cls(job, selection, bundle, table, counts, span)

    @cached_property
    def events(self) -> Events:
        return Events.read(self.job, self.bundle.input_schema, self.bundle.history, self.counts)

    @cached_property
    def rows(self) -> DataFrame:
        rows = checkpoint(self.table.rows) if self.table.costly else self.table.rows
        return with_input_hash(self.events.add_to(rows), self.bundle.input_schema)

    @cached_property
    def undated_day(self) -> date:
        """Where the scores of a table with no time column go."""
        return self.selection.day or today(self.job.config.timezone)

    @property
    def day(self) -> Column:
        """The `score_date` of a row."""
        return F.to_date(TIME) if self.bundle.input_schema.time else F.lit(self.undated_day)

    @property
    def first_day(self) -> date | None:
        first = self.counts.first_micros
        return None if first is None else to_datetime(first, self.job.config.timezone).date()

    @property
    def look_back_micros(self) -> int:
        return self.bundle.history.lookback_micros if self.bundle.history else 0

    @property
    def look_back_days(self) -> int:
        """Rounded up, and one more for a change of the clocks."""
        return ceil(self.look_back_micros / _DAY_MICROS) + 1

    def with_look_back(
        self, marked: DataFrame | None = None, history: Sequence[InputTable] = ()
    ) -> LookBack:
        """For all the rows or, given them with a TO_SCORE mark on some, for those."""
        rows = self.rows.withColumn(TO_SCORE, F.lit(True)) if marked is None else marked
        earlier, configured = self._read_look_back()
        others = [*history, *configured]
        return with_look_back(self.job.config, self.bundle, rows, earlier, others)

    def _read_look_back(self) -> tuple[list[InputTable], list[InputTable]]:
        """What lies before the selection in its own input and, for another file, beside it in
        the configured one. It is read from midnight, so that its days can be counted."""
        job, other = self.job, self.selection.input
        first, last = self.counts.first_micros, self.counts.last_micros
        plan, schema = self.bundle.history, self.bundle.input_schema
        if (
            not (plan and plan.lookback_micros)
            or self.first_day is None
            or first is None
            or last is None
        ):
            return [], []
        zone, whole_days = job.config.timezone, timedelta(plan.lookback_micros // _DAY_MICROS)
        oldest = to_datetime(first - plan.lookback_micros, zone).date()
        start = to_micros(min(oldest, self.first_day - whole_days), zone)
        joined = history_columns(self.bundle)

        def read(origin: str | None, until: int | None) -> list[InputTable]:
            if until is None or until <= start:
                return []
            span = start, until
            return [
                read_table(
                    job.spark, job.config, origin=origin, schema=schema, span=span, joined=joined
                )
            ]

        return read(other, self.span[0]), read(None, last + 1 if other else None)


def _count_with_id_check(table: InputTable) -> RowCounts:
    return run_both(lambda: table.count(classes=False), table.check_ids)[0]
