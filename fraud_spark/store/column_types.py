"""Fits rows to a stored table, where a kept column has changed its type."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, DataType, NumericType, StringType

from fraud_spark.data.texts import quoted
from fraud_spark.errors import BadInput
from fraud_spark.store.tables import DeltaTable


def conformed(rows: DataFrame, table: DeltaTable) -> DataFrame:
    """A column takes the stored type if that changes no value. Failing that, stored numbers take
    the new type on the same condition, which rewrites the table."""
    for column in table.read().schema:
        name, then = column.name, column.dataType
        now = rows.schema[name].dataType if name in rows.columns else then
        if now.simpleString() == then.simpleString():
            continue
        if _casts_exactly(rows, name, then):
            rows = rows.withColumn(name, F.col(name).cast(then))
        elif isinstance(now, NumericType) and _casts_exactly(table.read(), name, now):
            table.overwrite(table.read().withColumn(name, F.col(name).cast(now)))
        else:
            raise BadInput(
                f'The kept column "{name}" is stored as {then.simpleString()} in {table.place}, '
                f"which cannot hold these {now.simpleString()} values. Keep them under another "
                "name, through columns.derived. Nothing was written."
            )
    return rows


def _casts_exactly(rows: DataFrame, name: str, wanted: DataType) -> bool:
    given, column = rows.schema[name].dataType, quoted(name)
    both = (given, wanted)
    changed = f"{column} IS NOT NULL"
    if all(isinstance(kind, NumericType) for kind in both) or (
        StringType() in both and all(isinstance(kind, AtomicType) for kind in both)
    ):
        back = f"try_cast(try_cast({column} AS {wanted.simpleString()}) AS {given.simpleString()})"
        changed = f"NOT {back} <=> {column}"
    return rows.where(changed).isEmpty()
