"""Reads a scan by its schema: typed and cleaned values, derived columns, and the roles."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark import names
from fraud_spark.data import ids
from fraud_spark.data.labels import values
from fraud_spark.data.parsing import expressions, na_values, percentages
from fraud_spark.data.parsing.column_parser import ColumnParser, instant
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources.scan import Scan
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile, StatusMapping
from fraud_spark.inference.bundle.input_schema import InputSchema

PASSES_WHERE = "_passes_where"
"""Whether the row passes `input.where`."""


def source_columns(
    columns: Iterable[str | None], schema: InputSchema, profile: DatasetProfile
) -> list[str]:
    """The stored columns that these are, or are computed from."""
    return [name for name in dependencies(columns, schema, profile) if name in schema.kinds]


def dependencies(
    columns: Iterable[str | None], schema: InputSchema, profile: DatasetProfile
) -> list[str]:
    """These columns and all that they are computed from."""
    cleaned = profile.expressions_for(schema.kinds)
    needed = dict.fromkeys(name for name in columns if name)
    known = {*schema.kinds, *cleaned, *schema.derived}
    for name, sql in reversed(schema.derived.items()):
        if name in needed:
            needed |= dict.fromkeys(expressions.resolve_names(sql, known)[1])
    reads = [read for name in needed if name in cleaned for read in cleaned[name].reads]
    return list(needed | dict.fromkeys(reads))


@dataclass(frozen=True)
class RowParser:
    columns: ColumnParser
    schema: InputSchema

    @property
    def scan(self) -> Scan:
        return self.columns.scan

    @property
    def profile(self) -> DatasetProfile:
        return self.schema.saved_profile

    @property
    def names(self) -> list[str]:
        """Every column that can be read: stored, made by the profile, or derived."""
        stored = self.scan.original_names
        made = [*self.profile.expressions_for(stored), *self.schema.derived]
        return list(dict.fromkeys([*stored, *made]))

    def sources(self, columns: Iterable[str | None]) -> list[str]:
        return source_columns(columns, self.schema, self.profile)

    def with_schema(self, **changes: object) -> Self:
        return replace(self, schema=self.schema.model_copy(update=changes))

    def parse(
        self,
        columns: Collection[str],
        default_time: int | None,
        raw: Collection[str] = (),
        recorded: Sequence[str] = (),
    ) -> DataFrame:
        """The columns and all that they need. `default_time` is for rows that have none."""
        schema, present = self.schema, self.scan.original_names
        needed = dependencies(columns, schema, self.profile)
        hashed = [] if schema.id else [name for name in schema.identity if name in present]
        stored = [name for name in present if name in needed or name in hashed]
        raw = {*raw, *([str(schema.id)] if self.has_integer_ids else ())}
        frame = self.columns.parse(stored, [name for name in present if name in raw], recorded)
        if not schema.id:
            kinds = {name: schema.kinds[name] for name in hashed}
            frame = frame.withColumn(names.ID, ids.row_hash(kinds, schema.nested))
        if default_time is not None and schema.time:
            dated = F.coalesce(schema.time, F.timestamp_micros(F.lit(default_time)))
            frame = frame.withColumn(schema.time, dated)
        available = self.profile.expressions_for(stored)
        cleaned = {name: F.expr(e.sql) for name, e in available.items() if name in needed}
        for name, rate in self.profile.percentages.items():
            if name in needed and percentages.are_fractions(self.columns, name, rate):
                cleaned[name] = F.expr(f"round({quoted(name)} * 100D, 6)")
        frame = frame.withColumns(cleaned) if cleaned else frame
        for name, sql in schema.derived.items():
            if name in needed:
                frame = expressions.with_expression(frame, name, sql, f"columns.derived.{name}")
        return frame

    def role_columns(self, frame: DataFrame) -> dict[str, Column]:
        """The product's own columns, over the result of `parse`."""
        schema = self.schema
        roles = {
            names.ID: F.expr(self.output_sql(frame, schema.id, True) if schema.id else names.ID),
            names.TIME: self._instant(frame, schema.time),
            names.LABEL: F.lit(None).cast("int"),
            names.AMOUNT: (F.col(schema.amount) if schema.amount else F.lit(None)).cast("double"),
            names.OUTCOME_TIME: self._instant(frame, schema.outcome_time),
            names.RUNNING: F.lit(False),
        }
        if schema.label and self.statuses:
            return roles | self._from_status(self.statuses)
        if schema.label:
            mapping = schema.label_mapping or values.YES_NO
            roles[names.LABEL] = values.label(F.col(schema.label), mapping)
        return roles

    def output_sql(self, frame: DataFrame, name: str, as_text: bool) -> str:
        """SQL for a column as models take it: a number, or text."""
        stored, column = frame.schema[name].dataType, quoted(name)
        if as_text and name in self.schema.derived:
            return na_values.present(name, column, stored, self.schema, self.scan, ())
        if isinstance(stored, T.BooleanType):
            return f"CAST({column} AS INT)"
        return f"CAST({column} AS DOUBLE)" if isinstance(stored, T.DecimalType) else column

    @property
    def has_integer_ids(self) -> bool:
        """Such ids are checked as they are stored, which is cheaper than as text."""
        stored = self.scan.types.get(self.schema.id or "")
        return isinstance(stored, T.IntegralType) and not self.columns.missing[str(self.schema.id)]

    @property
    def has_ingested_label(self) -> bool:
        scan = self.scan
        return scan.ingested and scan.types.get(self.schema.label or "") == T.IntegerType()

    @property
    def statuses(self) -> StatusMapping | None:
        is_status = (
            self.schema.label == self.profile.columns.label and not self.schema.label_mapping
        )
        return self.profile.statuses if is_status else None

    def _instant(self, frame: DataFrame, name: str | None) -> Column:
        if name is None:
            return F.lit(None).cast("timestamp")
        if not isinstance(frame.schema[name].dataType, T.NumericType):
            return F.col(name).cast("timestamp")
        if self.schema.time_unit is None:
            raise BadInput(
                f'"{self.schema.original_names[name]}" holds numbers, so the time column must too.'
            )
        return instant(F.col(name), self.schema.time_unit)

    def _from_status(self, statuses: StatusMapping) -> dict[str, Column]:
        schema = self.schema
        status = f"lower({quoted(str(schema.label))})"
        roles = {
            names.LABEL: F.expr(statuses.label.format(status=status)),
            names.RUNNING: F.expr(f"coalesce({statuses.running.format(status=status)}, false)"),
        }
        if schema.outcome_time:
            time = quoted(schema.time) if schema.time else "NULL"
            sql = statuses.outcome_time.format(
                status=status, time=time, outcome_time=quoted(schema.outcome_time)
            )
            roles[names.OUTCOME_TIME] = F.expr(sql)
        return roles


def with_filter(frame: DataFrame, where: str, setting: str) -> DataFrame:
    if not where:
        return frame.withColumn(PASSES_WHERE, F.lit(True))
    frame = expressions.with_expression(frame, PASSES_WHERE, where, setting)
    if not isinstance(frame.schema[PASSES_WHERE].dataType, T.BooleanType):
        raise BadInput(f"{setting} must be true or false for each row, as in amount > 0.")
    return frame
