"""The bounded sample of training rows that reaches the driver."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.columns import quoted
from fraud_spark.names import ID


def drawn(share: float, seed: int) -> Column:
    """True for that share of the rows, chosen by id alone."""
    return F.pmod(F.xxhash64(F.lit("sample"), F.lit(seed), ID), F.lit(2**30)) < share * 2**30


def collected(rows: DataFrame, numbers: Sequence[str], categories: Sequence[str]) -> pa.RecordBatch:
    """Model inputs as the batch that a scoring task would get. The caller bounds the rows."""
    types = dict.fromkeys(numbers, pa.float32()) | dict.fromkeys(categories, pa.string())
    frame = rows.selectExpr(*quoted(types)).toPandas()
    return pa.RecordBatch.from_pandas(frame, pa.schema(types), preserve_index=False)
