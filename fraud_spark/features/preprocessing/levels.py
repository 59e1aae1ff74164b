"""Counts the levels of categories without bringing a column of ids to the driver."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from fraud_spark.features.columns import level_of
from fraud_spark.inference.transforms.batch import MISSING_LEVEL


def common_levels(
    rows: DataFrame, names: Sequence[str], limit: int, min_rows: int, terms: Sequence[Column] = ()
) -> dict[str, list[Row]]:
    """Per column, its `limit` commonest levels, commonest first.

    Each has its `key` under `level_of`, its commonest spelling as `level`, its `rows`, and the
    `sums` of the `terms`.
    """
    levels: dict[str, list[Row]] = {name: [] for name in names}
    if not names:
        return levels
    values = (F.coalesce(F.col(name), F.lit(MISSING_LEVEL)) for name in names)
    sums = {f"term_{n}": term for n, term in enumerate(terms)}
    stacked = rows.select(
        F.posexplode(F.array(*values)).alias("_column", "level"),
        *(term.alias(name) for name, term in sums.items()),
    )
    spellings = stacked.groupBy("_column", "level").agg(
        F.count("*").alias("rows"), *(F.sum(name).alias(name) for name in sums)
    )
    counts = spellings.groupBy("_column", level_of("level").alias("key")).agg(
        F.max_by("level", F.struct("rows", "level")).alias("level"),
        F.sum("rows").alias("rows"),
        F.array(*map(F.sum, sums)).alias("sums"),
    )
    rank = F.row_number().over(Window.partitionBy("_column").orderBy(F.desc("rows"), "level"))
    top = counts.where(F.col("rows") >= min_rows).withColumn("_rank", rank)
    for row in sorted(top.where(F.col("_rank") <= limit).collect(), key=lambda row: row["_rank"]):
        levels[names[row["_column"]]].append(row)
    return levels
