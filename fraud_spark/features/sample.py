"""Draws rows by their ids, and brings a bounded sample of them to the driver."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.columns import all_quoted
from fraud_spark.names import ID, SAMPLED
from fraud_spark.runtime.frames import checkpoint


def hash_sample(share: float, seed: int, purpose: str = "sample") -> Column:
    """True for that share of the rows, chosen by id alone."""
    return hash_uniform(seed, purpose) < share


def hash_uniform(seed: int, purpose: str) -> Column:
    """From 0 up to 1. A row has a different draw for each purpose."""
    return F.pmod(F.xxhash64(F.lit(purpose), F.lit(seed), ID), F.lit(2**30)) / 2**30


def in_one_task(rows: DataFrame) -> DataFrame:
    """The rows marked as the sample, as one partition: the order in which sums and quantile
    sketches merge would move the result. Every task takes part in finding them."""
    return checkpoint(rows.where(SAMPLED)).coalesce(1)


def collect_batch(
    rows: DataFrame, columns: Sequence[str], categories: Sequence[str]
) -> pa.RecordBatch:
    """Model inputs as the batch that a scoring task would get. The caller bounds the rows."""
    types = dict.fromkeys(columns, pa.float32()) | dict.fromkeys(categories, pa.string())
    frame = rows.selectExpr(*all_quoted(types)).toPandas()
    return pa.RecordBatch.from_pandas(frame, pa.schema(types), preserve_index=False)


def sort_by_hash(rows: DataFrame, workers: int) -> DataFrame:
    """Row sampling in the models follows row order. This order depends on the ids alone."""
    return rows.repartition(workers, ID).sortWithinPartitions(F.xxhash64(ID))
