"""Counts the levels of categories without bringing a column of ids to the driver."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from fraud_spark.features.columns import level_of


def common_levels(
    rows: DataFrame, names: Sequence[str], most: int, min_rows: int, *measures: Column
) -> dict[str, list[Row]]:
    """Per column, its `most` commonest levels, each with `level`, `rows` and the `measures`."""
    found: dict[str, list[Row]] = {name: [] for name in names}
    if not names:
        return found
    stacked = rows.select(
        F.posexplode(F.array(*map(level_of, names))).alias("_column", "_level"),
        *(name for name in rows.columns if name.startswith("_")),
    )
    counts = stacked.groupBy("_column", F.col("_level").alias("level")).agg(
        F.count("*").alias("rows"), *measures
    )
    rank = F.row_number().over(Window.partitionBy("_column").orderBy(F.desc("rows"), "level"))
    top = counts.where(F.col("rows") >= min_rows).withColumn("_rank", rank)
    for row in sorted(top.where(F.col("_rank") <= most).collect(), key=lambda row: row["_rank"]):
        found[names[row["_column"]]].append(row)
    return found
