"""Rows that are on both sides of a split."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def count_shared_rows(train: DataFrame, test: DataFrame, columns: list[str]) -> int:
    """How many test rows equal some training row in all these columns. Null equals null."""
    if not columns:
        return 0
    # Spark's hash skips nulls, so without the flags (null, 1) would equal (1, null).
    values = F.xxhash64(*columns, *map(F.isnull, columns)).alias("values")
    sides = train.select(values, F.lit(0).alias("tested")).union(test.select(values, F.lit(1)))
    alike = sides.groupBy("values").agg(F.sum("tested").alias("tests"), F.count("*").alias("rows"))
    return alike.where(F.col("rows") > F.col("tests")).agg(F.sum("tests")).collect()[0][0] or 0
