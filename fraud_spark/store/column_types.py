"""Fits rows to a stored table, where a kept column has changed its type."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    AtomicType,
    BooleanType,
    DataType,
    DateType,
    NumericType,
    StringType,
    TimestampType,
)

from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput
from fraud_spark.store.tables import DeltaTable


def match_stored_types(rows: DataFrame, table: DeltaTable) -> DataFrame:
    """A column takes the stored type if that changes no value. Failing that, stored numbers take
    the new type on the same condition, which rewrites the table."""
    for column in table.read().schema:
        name, then = column.name, column.dataType
        now = rows.schema[name].dataType if name in rows.columns else then
        if now.simpleString() == then.simpleString():
            continue
        if _casts_exactly(rows, name, then):
            rows = rows.withColumn(name, F.col(name).cast(then))
        elif _casts_exactly(table.read(), name, now, stored=True):
            table.overwrite(
                table.read().withColumn(
                    name, F.expr(f"try_cast({quoted(name)} AS {now.simpleString()})")
                )
            )
        else:
            raise BadInput(
                f'The kept column "{name}" is stored as {then.simpleString()} in {table.path}, '
                f"which cannot hold these {now.simpleString()} values. Keep them under another "
                "name, through columns.derived. Nothing was written."
            )
    return rows


def _casts_exactly(rows: DataFrame, name: str, wanted: DataType, stored: bool = False) -> bool:
    """Stored values stay numbers. New ones may be text for them, or dates for timestamps."""
    given, column = rows.schema[name].dataType, quoted(name)
    both, changed = (given, wanted), f"{column} IS NOT NULL"
    families: list[Any] = (
        [NumericType] if stored else [(NumericType, BooleanType), (DateType, TimestampType)]
    )
    if any(isinstance(given, own) and isinstance(wanted, own) for own in families) or (
        not stored and StringType() in both and all(isinstance(one, AtomicType) for one in both)
    ):
        back = f"try_cast(try_cast({column} AS {wanted.simpleString()}) AS {given.simpleString()})"
        changed = f"NOT {back} <=> {column} AND NOT {_whole(back, given)} <=> {column}"
    return rows.where(changed).isEmpty()


def _whole(value: str, kind: DataType) -> str:
    """The text 42 comes back from a double as 42.0."""
    return rf"regexp_replace({value}, r'\.0$', '')" if kind == StringType() else value
