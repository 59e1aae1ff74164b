"""The selected rows, read the way one model version expects them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from math import ceil

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import Span
from fraud_spark.data.extra_columns import ExtraColumns
from fraud_spark.data.table import InputTable, RowCounts, read_table
from fraud_spark.features.history.frame import add_history
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.names import TIME
from fraud_spark.runtime.clock import to_datetime, to_micros, today
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import run_both, run_parallel
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.reading import check_look_back, count_rows, stop_on_rejects
from fraud_spark.workflows.stages.row_hashes import with_input_hash
from fraud_spark.workflows.stages.scoring.history_gates import HistoryGates
from fraud_spark.workflows.stages.scoring.rows import TO_SCORE, check_assumptions, with_context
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
        counts = count_rows(job, table, classes=False, check_ids=check_ids)
        # In a table of many days, a row with no time is no fault of the selected ones.
        shared = span != (None, None) and not (selection.input or job.config.input.date_partition)
        stop_on_rejects(job, table, counts, source, selection.label, counts.undated * shared)
        return cls(job, selection, bundle, table, counts, span)

    @cached_property
    def rows(self) -> DataFrame:
        rows = with_input_hash(self.table.rows, self.bundle.input_schema)
        return checkpoint(rows) if self.table.costly else rows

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

    def with_history(
        self, marked: DataFrame | None = None, past: Sequence[InputTable] = (), gated: bool = True
    ) -> DataFrame:
        """All the rows or, given them with a mark on some, those."""
        rows = self.rows.withColumn(TO_SCORE, F.lit(True)) if marked is None else marked
        job, plan = self.job, self.bundle.history
        if plan is None:
            return rows.where(TO_SCORE)
        if not plan.lookback_micros:
            return add_history(rows, plan, F.col(TO_SCORE))
        past = [*past, *self._look_back()]
        checks = [partial(check_look_back, job, table, gated) for table in past]
        rows, _ = run_both(
            lambda: with_context(job, self.bundle, rows, past),
            lambda: run_parallel(checks),
        )
        if gated:
            name = job.config.input.table or job.config.input.path or self.table.name
            gates = HistoryGates(job, self.bundle, plan, name)
            gates.check(rows, F.col(TO_SCORE))
        return add_history(rows, plan, F.col(TO_SCORE))

    def _look_back(self) -> list[InputTable]:
        """What lies before the selection in its own input and, for another file, beside it in
        the configured one. It is read from midnight, so that its days can be counted."""
        job, other, last = self.job, self.selection.input, self.counts.last_micros
        if self.first_day is None or last is None:
            return []
        start = to_micros(self.first_day - timedelta(self.look_back_days), job.config.timezone)
        ends = [] if self.span[0] is None else [(other, self.span[0])]
        ends += [(None, last + 1)] if other else []
        read = partial(read_table, job.spark, job.config, schema=self.bundle.input_schema)
        return [read(origin=origin, span=(start, until)) for origin, until in ends if start < until]
