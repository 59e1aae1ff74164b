"""Reads a scan by its layout: typed and cleaned values, derived columns, and the roles."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark import names
from fraud_spark.data import ids
from fraud_spark.data.labels import values
from fraud_spark.data.parsing import expressions, na_values, percentages
from fraud_spark.data.parsing.column_parser import ColumnParser, instant
from fraud_spark.data.parsing.sql import quoted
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
    recipes = profile.recipes_for(schema.kinds)
    needed = dict.fromkeys(name for name in columns if name)
    known = {*schema.kinds, *recipes, *schema.derived}
    for name, sql in reversed(schema.derived.items()):
        if name in needed:
            needed |= dict.fromkeys(expressions.resolve_names(sql, known)[1])
    reads = [read for name in needed if name in recipes for read in recipes[name].reads]
    return list(needed | dict.fromkeys(reads))


@dataclass(frozen=True)
class RowParser:
    parser: ColumnParser
    schema: InputSchema
    profile: DatasetProfile

    def values(
        self,
        columns: Collection[str],
        undated: int | None,
        raw: Collection[str] = (),
        recorded: Sequence[str] = (),
    ) -> DataFrame:
        """The columns and all that they need. `undated` is the time for rows that have none."""
        schema, present = self.schema, self.parser.scan.original_names
        needed = dependencies(columns, schema, self.profile)
        hashed = [] if schema.id else [name for name in schema.identity if name in present]
        stored = [name for name in present if name in needed or name in hashed]
        raw = {*raw, *([str(schema.id)] if self.has_whole_ids else ())}
        frame = self.parser.typed(stored, [name for name in present if name in raw], recorded)
        if not schema.id:
            kinds = {name: schema.kinds[name] for name in hashed}
            frame = frame.withColumn(names.ID, ids.row_hash(kinds))
        if undated is not None and schema.time:
            dated = F.coalesce(schema.time, F.timestamp_micros(F.lit(undated)))
            frame = frame.withColumn(schema.time, dated)
        recipes = self.profile.recipes_for(stored)
        cleaned = {name: F.expr(recipe.sql) for name, recipe in recipes.items() if name in needed}
        for name, rate in self.profile.percentages.items():
            if name in needed and percentages.are_fractions(self.parser, name, rate):
                cleaned[name] = F.expr(f"round({quoted(name)} * 100D, 6)")
        frame = frame.withColumns(cleaned) if cleaned else frame
        for name, sql in schema.derived.items():
            if name in needed:
                frame = expressions.with_expression(frame, name, sql, f"columns.derived.{name}")
        return frame

    def roles(self, frame: DataFrame) -> dict[str, Column]:
        """The product's own columns, over `values`."""
        schema = self.schema
        roles = {
            names.ID: F.expr(self.output(frame, schema.id, True) if schema.id else names.ID),
            names.TIME: self._instant(frame, schema.time),
            names.LABEL: F.lit(None).cast("int"),
            names.AMOUNT: (F.col(schema.amount) if schema.amount else F.lit(None)).cast("double"),
            names.OUTCOME_TIME: self._instant(frame, schema.outcome_time),
            names.RUNNING: F.lit(False),
        }
        if schema.label and self.statuses:
            return roles | self._from_status(self.statuses)
        if schema.label:
            words = schema.label_words or values.YES_NO
            roles[names.LABEL] = values.label(F.col(schema.label), words)
        return roles

    def output(self, frame: DataFrame, name: str, as_text: bool) -> str:
        """SQL for a column as models take it: a number, or text."""
        stored, column = frame.schema[name].dataType, quoted(name)
        if as_text and name in self.schema.derived:
            return na_values.present(name, column, stored, self.schema, self.parser.scan, ())
        if isinstance(stored, T.BooleanType):
            return f"CAST({column} AS INT)"
        return f"CAST({column} AS DOUBLE)" if isinstance(stored, T.DecimalType) else column

    @property
    def has_whole_ids(self) -> bool:
        """Such ids are checked as they are stored, which is cheaper than as text."""
        stored = self.parser.scan.types.get(self.schema.id or "")
        return isinstance(stored, T.IntegralType) and not self.parser.source.missing

    @property
    def has_ingested_label(self) -> bool:
        scan = self.parser.scan
        return scan.ingested and scan.types.get(self.schema.label or "") == T.IntegerType()

    @property
    def statuses(self) -> StatusMapping | None:
        own = self.schema.label == self.profile.columns.label and not self.schema.label_words
        return self.profile.statuses if own else None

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


def with_filter(frame: DataFrame, where: str | None, setting: str) -> DataFrame:
    if where is None:
        return frame.withColumn(PASSES_WHERE, F.lit(True))
    frame = expressions.with_expression(frame, PASSES_WHERE, where, setting)
    if not isinstance(frame.schema[PASSES_WHERE].dataType, T.BooleanType):
        raise BadInput(f"{setting} must be true or false for each row, as in amount > 0.")
    return frame
