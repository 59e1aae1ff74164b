"""pandas frames to Spark and back. A frame reads as it would from a Parquet file."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark.data.sources.arrow import decode
from fraud_spark.errors import BadInput
from fraud_spark.runtime.frames import checkpoint

_ROWS_PER_FILE = 100_000


def from_pandas(spark: SparkSession, frame: pd.DataFrame) -> DataFrame:
    """A named index is a column. Spark's own conversion fails on an empty or mixed column."""
    if frame.columns.empty:
        raise BadInput("The DataFrame has no columns.")
    names, columns = [str(name) for name in frame.columns], [values for _, values in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in names:
            names.append(str(name))
            columns.append(pd.Series(frame.index.get_level_values(level)))
    table = pa.table([*map(_to_arrow, columns)], [f"column_{at}" for at in range(len(names))])
    files = []
    for start in range(0, max(1, len(table)), _ROWS_PER_FILE):
        pq.write_table(table.slice(start, _ROWS_PER_FILE), file := io.BytesIO())
        files.append((file.getvalue(),))
    contents = spark.createDataFrame(files, "content binary")
    return checkpoint(decode(contents, table.schema)).toDF(*names)


def to_pandas(rows: DataFrame, timezone: str) -> pd.DataFrame:
    """For a session in UTC. A whole number keeps its digits beside missing values."""
    longs = [field.name for field in rows.schema if isinstance(field.dataType, T.LongType)]
    times = [field.name for field in rows.schema if isinstance(field.dataType, T.TimestampType)]
    filled = {name: F.coalesce(name, F.lit(0)) for name in longs}
    marked = rows.withColumns(filled | {f"_no_{name}": F.isnull(name) for name in longs})
    frame: pd.DataFrame = marked.toPandas()
    for name in longs:
        if (missing := frame.pop(f"_no_{name}")).any():
            frame[name] = frame[name].astype("Int64").mask(missing)
    for name in times:
        frame[name] = pd.to_datetime(frame[name], utc=True).dt.tz_convert(timezone)
    return frame


def _to_arrow(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    kind = values.dtype.categories.dtype if values.dtype == "category" else values.dtype
    try:
        if not isinstance(kind, pd.IntervalDtype):
            return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        pass  # Numbers among words, say. As text they are typed as a CSV's would be.
    return pa.array(values.astype("string"), pa.string(), from_pandas=True)
