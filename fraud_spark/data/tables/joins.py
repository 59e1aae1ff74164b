"""The two joins. Neither adds or drops a row, and neither pairs a row with more than one other.

Both sides hold their keys under the same names. Every other column of the table is added.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

_VERSION, _NO_KEY = "_version", "_no_key"


def join_by_key(rows: DataFrame, table: DataFrame, keys: Sequence[str]) -> DataFrame:
    """The table has each key once."""
    return rows.join(table, list(keys), "left")


def join_as_of(rows: DataFrame, table: DataFrame, keys: Sequence[str], time: str) -> DataFrame:
    """With the latest version up to and including each row's time. The table has no null there.

    A range join would compare each row with every version of its key. Here both are sorted
    together, and a version is carried forward to the rows that follow it.
    """
    added = [name for name in table.columns if name not in (*keys, time)]
    versions = table.select(*keys, time, F.struct(*added).alias(_VERSION))
    both = rows.unionByName(versions, allowMissingColumns=True)
    # Rows with no key match nothing, so they need not meet in one task.
    lacks_key = F.array_contains(F.array(*map(F.isnull, keys)), True)
    both = both.withColumn(_NO_KEY, F.when(lacks_key, F.xxhash64(time)))
    is_row = F.col(_VERSION).isNull()
    so_far = (
        Window.partitionBy(*keys, _NO_KEY)
        .orderBy(F.asc_nulls_first(time), is_row)
        .rowsBetween(Window.unboundedPreceding, Window.currentRow)
    )
    in_force = F.last(_VERSION, ignorenulls=True).over(so_far)
    both = both.withColumns({_VERSION: in_force, "_is_row": is_row}).where("_is_row")
    return both.select("*", f"{_VERSION}.*").drop(_VERSION, _NO_KEY, "_is_row")
