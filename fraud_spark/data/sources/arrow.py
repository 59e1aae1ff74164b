"""Decodes Parquet with Arrow on the executors, for types that Spark lacks, such as float16."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources.scan import FILE
from fraud_spark.errors import BadInput
from fraud_spark.runtime.listing import File, literal
from fraud_spark.runtime.storage import StoragePath

MAX_FILE_BYTES = 512 * 2**20
_BATCH_ROWS = 10_000
_TRAILER_BYTES = 8


def read_groups(spark: SparkSession, files: Sequence[File]) -> list[tuple[str, DataFrame]]:
    """For each group of files with one schema: the first file, and the rows, which end in FILE."""
    groups: dict[pa.Schema, list[File]] = defaultdict(list)
    for file in files:
        groups[_schema(spark, file)].append(file)
    _check_sizes(groups)
    first = files[0]
    folders = {"basePath": first.root} if first.partition_keys else {"recursiveFileLookup": "true"}
    reader = spark.read.format("binaryFile").options(**folders)
    # The type of a folder's column is inferred from all the folders.
    listed = reader.load([literal(file.path) for file in files]).schema
    keys = listed.names[listed.names.index("content") + 1 :]
    parts = []
    for schema, group in groups.items():
        contents = reader.schema(listed).load([literal(file.path) for file in group])
        contents = contents.selectExpr("content", *map(quoted, keys), f"path AS {FILE}")
        parts.append((group[0].path, decode(contents, schema)))
    return parts


def decode(contents: DataFrame, schema: pa.Schema) -> DataFrame:
    """The rows of the Parquet files in the first column, each followed by the other columns."""
    others = contents.schema.fields[1:]
    replaced = {field.name.lower() for field in others}
    types = {at: _readable(f.type) for at, f in enumerate(schema) if f.name.lower() not in replaced}
    spark_types = [from_arrow_type(kind, prefer_timestamp_ntz=True) for kind in types.values()]
    spark_types += [field.dataType for field in others]
    positions = [f"_{at}" for at in range(len(spark_types))]

    def rows_of(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for files in batches:
            for file in range(files.num_rows):
                content = pa.BufferReader(files.column(0)[file].as_buffer())
                stored = pq.ParquetFile(content, page_checksum_verification=True)
                for rows in stored.iter_batches(_BATCH_ROWS, use_threads=False):
                    columns = [_cast(rows.column(at), kind) for at, kind in types.items()]
                    columns += [c.take(np.full(len(rows), file)) for c in files.columns[1:]]
                    yield pa.RecordBatch.from_arrays(columns, positions)

    numbered = contents.toDF(*(f"_{at}" for at in range(len(others) + 1)))
    rows = numbered.mapInArrow(rows_of, T.StructType([*map(T.StructField, positions, spark_types)]))
    return rows.toDF(*(schema.names[at] for at in types), *(field.name for field in others))


def _schema(spark: SparkSession, file: File) -> pa.Schema:
    path = StoragePath(spark, file.path)
    trailer = path.read_end(_TRAILER_BYTES)
    if not trailer.endswith(b"PAR1"):
        raise BadInput(
            f"{file.path} is not Parquet, or is cut short. Copy it again, or move it out of the "
            "folder."
        )
    footer = path.read_end(int.from_bytes(trailer[:4], "little") + _TRAILER_BYTES)
    return pq.read_schema(pa.BufferReader(footer)).remove_metadata()


def _check_sizes(groups: dict[pa.Schema, list[File]]) -> None:
    """A task holds a whole file."""
    largest = max((file for group in groups.values() for file in group), key=lambda f: f.size)
    if largest.size > MAX_FILE_BYTES:
        rare = (f for schema in groups for f in schema if _is_unknown_to_spark(f.type))
        column = next((f'"{f.name}" is {f.type}' for f in rare), "A column has a rare type")
        raise BadInput(
            f"{column}, which can be read only from files of up to {MAX_FILE_BYTES // 2**20} MB, "
            f"and {largest.path} is larger. Split it, or save that column as a float or as text."
        )


def _is_unknown_to_spark(kind: pa.DataType) -> bool:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    is_rare = pa.types.is_time(kind) or pa.types.is_float16(kind) or "uuid" in str(kind)
    return is_rare or any(map(_is_unknown_to_spark, inner))


def _readable(kind: pa.DataType) -> pa.DataType:
    """The nearest type that Spark has."""
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _readable(kind.storage_type)
    if types.is_dictionary(kind):
        return _readable(kind.value_type)
    if types.is_struct(kind):
        return pa.struct([(field.name, _readable(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(_readable(kind.key_type), _readable(kind.item_type))
    if types.is_nested(kind):
        return pa.list_(_readable(kind.value_type))
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if types.is_date(kind):
        return pa.date32()
    if types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= 38 else pa.float64()
    if types.is_uint64(kind):
        return pa.decimal128(20, 0)
    if types.is_unsigned_integer(kind) or types.is_duration(kind):
        return pa.int64()
    if types.is_float16(kind):
        return pa.float32()
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return kind
    return pa.binary() if "binary" in str(kind) else pa.string()


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    cast = column.cast(kind, safe=False)  # Nanoseconds are cut off.
    # A time of day is then written as a CSV file has it.
    return pc.replace_substring_regex(cast, r"\.0+$", "") if pa.types.is_time(column.type) else cast
