"""Makes ids for a table that has none, and checks those of one that has."""

from collections.abc import Collection, Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark import names
from fraud_spark.config.input import ColumnType
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput

_ROUNDED = r"^\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)$|^\d[.,]\d+[eE](1[6-9]|[2-9]\d)$"
_EXACT_UP_TO: dict[T.DataType, int] = {T.DoubleType(): 2**53, T.FloatType(): 2**24}


def row_hash(kinds: Mapping[str, ColumnType], nested: Collection[str] = ()) -> Column:
    """Of typed values, so that it is the same from any format and any order of columns."""
    texts = [
        f"to_json({quoted(name)})" if name in nested else quoted(name)
        for name in sorted(kinds)
        if kinds[name] in ("category", "text")
    ]
    others = [quoted(name) for name in sorted(kinds) if kinds[name] not in ("category", "text")]
    numbers = ", ".join(f"double({name})" for name in others)
    # The hash skips nulls, so without a stand-in (1, null) would equal (null, 1).
    filled = (
        f"transform(array({numbers}), v -> coalesce(v, double('NaN'))), "
        f"transform(array({', '.join(texts)}), v -> coalesce(v, ''))"
    )
    return F.expr(f"lower(lpad(hex(xxhash64({filled})), 16, '0'))")


def number_duplicates(rows: DataFrame) -> DataFrame:
    """Add a count among equal rows to the hash that stands in the id column."""
    equals = Window.partitionBy(names.ID).orderBy(
        F.asc_nulls_last(names.LABEL), F.asc_nulls_last(names.OUTCOME_TIME), names.RUNNING
    )
    count = F.row_number().over(equals).cast("string")
    return rows.withColumn(names.ID, F.concat_ws("-", names.ID, count))


def rounding_checks(types: Mapping[str, T.DataType]) -> list[Column]:
    """Each gives a column's name where its id was rounded as a number, which makes many one."""
    checks = []
    for name, stored in types.items():
        value = F.col(name)
        if limit := _EXACT_UP_TO.get(stored):
            checks.append(F.when(F.abs(F.nanvl(value.cast("double"), F.lit(0.0))) > limit, name))
        elif stored == T.StringType():
            may_be = value.contains("+") | value.contains(".")
            checks.append(F.when(may_be & value.rlike(_ROUNDED), name))
    return checks


def digits_are_lost(column: str, table: str) -> BadInput:
    return BadInput(
        f'"{column}" in {table} has long numbers that were rounded, as in 4.53201E+15, so their '
        "last digits are lost and different ones look alike. Export it again as text, and do not "
        "pass it through a spreadsheet or a floating-point type."
    )


def find_duplicate(rows: DataFrame, key: Column) -> tuple[str, int] | None:
    """An id that occurs more than once, and how often. `key` is equal where ids are equal."""
    # 64 neighbouring keys share one word of bits, so serial numbers shuffle almost nothing.
    words = rows.select(key.cast("long").alias("key")).groupBy(F.shiftright("key", 6))
    collisions = F.expr("count(*) - bit_count(bit_or(shiftleft(1L, int(key & 63))))")
    if (
        not words.agg(collisions.alias("spare"))
        .where("spare > 0")
        .agg(F.count("*"))
        .collect()[0][0]
    ):
        return None
    repeated = rows.groupBy(names.ID).count().where("count > 1").orderBy(names.ID).take(1)
    return (repeated[0][0], repeated[0][1]) if repeated else None
