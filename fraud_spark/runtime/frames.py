"""What the DataFrame API does not give everywhere: checkpoints, partition counts, file paths."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

SPARK_FAILURES = (Py4JJavaError, PySparkException)
_to_release: list[list[DataFrame]] = []


def checkpoint(rows: DataFrame) -> DataFrame:
    """Compute the rows once and cut their lineage, so later passes neither replan nor reread."""
    kept = rows.localCheckpoint(eager=True)
    if _to_release:
        _to_release[-1].append(kept)
    return kept


@contextmanager
def releasing_checkpoints() -> Iterator[None]:
    """Those made meanwhile, on any thread, are freed at the end, and can never be read again.

    Spark frees one only after both Python and Java have happened to collect their garbage.
    """
    _to_release.append([])
    try:
        yield
    finally:
        for rows in _to_release.pop():
            rows._jdf.queryExecution().logical().rdd().unpersist(False)


def local_frame(
    spark: SparkSession, rows: Sequence[Sequence[Any]], types: Mapping[str, str]
) -> DataFrame:
    """Rows of the driver as one partition. JSON keeps them in the JVM: no Python worker starts."""
    text = json.dumps([dict(zip(types, row, strict=True)) for row in rows])
    fields = ", ".join(f"`{name}`: {kind}" for name, kind in types.items())
    parsed = F.from_json(F.lit(text), f"array<struct<{fields}>>")
    return spark.range(0, 1, 1, 1).select(F.inline(parsed))


def partition_count(rows: DataFrame) -> int:
    return rows.rdd.getNumPartitions()


def file_path(stored: DataFrame) -> Column:
    """For a frame that comes straight from a reader. It may have a `_metadata` of its own."""
    return Column(stored._jdf.metadataColumn("_metadata"))["file_path"]
