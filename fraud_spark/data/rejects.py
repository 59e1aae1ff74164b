"""Says why a row is not usable, and what may be shown of a rejected one."""

from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.data.parsing.column_parser import RECORD, STORED
from fraud_spark.data.parsing.row_parser import PASSES_WHERE, RowParser
from fraud_spark.data.sources.scan import BROKEN, BROKEN_REASON, SKIPPED
from fraud_spark.inference.bundle.input_schema import TableSchema

REASON = "_reason"
"""Null for a usable row; otherwise SKIP, FILTER, or the reason for rejecting it."""
SKIP, FILTER = "skipped", "filtered"
_START_OF_1900 = -2_208_988_800


def row_checks(parser: RowParser, checked: Collection[str], filtered_by: list[str]) -> list[Column]:
    """Each gives a reason or null. A row is filtered only if what the filter reads is readable."""
    schema = parser.schema
    checks = [
        F.when(F.col(SKIPPED), SKIP),
        F.when(F.col(BROKEN), BROKEN_REASON),
        parser.columns.unreadable(parser.sources(filtered_by)),
        F.when(~F.coalesce(PASSES_WHERE, F.lit(False)), FILTER),
        parser.columns.unreadable(checked),
    ]
    if schema.id:
        stored = F.col(f"{STORED}{schema.id}" if parser.has_integer_ids else names.ID)
        checks.append(F.when(stored.isNull(), f"{schema.id} is empty"))
    if schema.time:
        checks.append(F.when(F.col(names.TIME).isNull(), f"{schema.time} holds no time"))
    if schema.time and not isinstance(schema, TableSchema):
        # Databases and spreadsheets write 0001-01-01 and 1899-12-30 for no date. In a table of
        # versions, that means since ever.
        is_early = F.unix_seconds(names.TIME) < _START_OF_1900
        checks.append(F.when(is_early, f"{schema.time} is before 1900"))
    return checks


def status_checks(parser: RowParser) -> Sequence[Column]:
    if not ((label := parser.schema.label) and parser.statuses):
        return []
    unknown = F.col(names.LABEL).isNull() & ~F.col(names.RUNNING) & F.col(label).isNotNull()
    return [F.when(unknown, f"{label} is not a known status")]


def select_rejects(rows: DataFrame, id_column: str | None) -> DataFrame:
    """The cells of a broken line may have shifted, so it has an id only if its record shows one."""
    row_id = F.lit(None).cast("string")
    if id_column is not None:
        recorded = id_column in rows.select(f"{RECORD}.*").columns
        trusted = F.col(RECORD)[id_column].isNotNull() if recorded else F.lit(False)
        row_id = F.when(~F.col(BROKEN) | trusted, F.col(names.ID))
    return rows.where(~F.col(REASON).isin(SKIP, FILTER)).select(
        row_id.alias("id"), F.col(REASON).alias("reason"), F.to_json(RECORD).alias("record")
    )
