"""Fits rows to a stored table, where a kept column has changed its type."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput
from fraud_spark.store.tables import DeltaTable

_FAMILIES: list[Any] = [(T.NumericType, T.BooleanType), (T.DateType, T.TimestampType)]


def match_stored_types(rows: DataFrame, table: DeltaTable) -> DataFrame:
    """A column takes the stored type if that changes no value. Failing that, stored numbers take
    the new type on the same condition, which rewrites the table."""
    for column in table.read().schema:
        name, old = column.name, column.dataType
        new = rows.schema[name].dataType if name in rows.columns else old
        if new.simpleString() == old.simpleString():
            continue
        if _casts_exactly(rows, name, old):
            rows = rows.withColumn(name, F.col(name).cast(old))
        elif _casts_exactly(table.read(), name, new, stored=True):
            cast = F.expr(f"try_cast({quoted(name)} AS {new.simpleString()})")
            table.overwrite(table.read().withColumn(name, cast))
        else:
            raise BadInput(
                f'The kept column "{name}" is stored as {old.simpleString()} in {table.path}, '
                f"which cannot hold these {new.simpleString()} values. Keep them under another "
                "name, through columns.derived. Nothing was written."
            )
    return rows


def _casts_exactly(rows: DataFrame, name: str, wanted: T.DataType, stored: bool = False) -> bool:
    """Stored values stay numbers. New ones may be text for them, or dates for timestamps."""
    given, column = rows.schema[name].dataType, quoted(name)
    both, changed = (given, wanted), f"{column} IS NOT NULL"
    families = [T.NumericType] if stored else _FAMILIES
    related = any(isinstance(given, family) and isinstance(wanted, family) for family in families)
    as_text = T.StringType() in both and all(isinstance(kind, T.AtomicType) for kind in both)
    if related or (as_text and not stored):
        back = f"try_cast(try_cast({column} AS {wanted.simpleString()}) AS {given.simpleString()})"
        changed = f"NOT {back} <=> {column} AND NOT {_whole(back, given)} <=> {column}"
    return rows.where(changed).isEmpty()


def _whole(value: str, kind: T.DataType) -> str:
    """The text 42 comes back from a double as 42.0."""
    return rf"regexp_replace({value}, r'\.0$', '')" if kind == T.StringType() else value
