"""Reads Parquet files as one table, each with its own columns, spellings and types."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark.config import column_names
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources.scan import FILE, Scan, align_names, union_scans
from fraud_spark.errors import BadInput
from fraud_spark.runtime.frames import SPARK_FAILURES, file_path
from fraud_spark.runtime.listing import File, FileListing, literal

_GROUP_OR_NANOSECONDS = re.compile(
    r"^( +)\w+ (?:group|int64) (.+?)"
    r"(?: \(TIMESTAMP\(NANOS,(true|false)\)\)(?: = \d+)?;|(?: = \d+)? \{)$",
    re.MULTILINE,
)
_UNREADABLE_TYPE = re.compile(r" \((TIME\(\w+,\w+\)|UUID)\)( = \d+)?;")
_COLUMN = re.compile(r"^  (?:optional |required )?(\S.*?(?:;|\n  \}))$", re.MULTILINE | re.DOTALL)
_TIMES = T.TimestampType | T.TimestampNTZType | T.DateType
_EXACT_IN_A_DOUBLE = 2**53


def read_parquet(
    spark: SparkSession,
    listing: FileListing,
    path: str,
    files: Sequence[File],
    locations: Sequence[str],
) -> Scan:
    """`locations` stand for all the files. A folder is quicker for Spark to list than they are."""
    schemas = _schemas(listing, files)
    if schemas is None:
        from fraud_spark.data.sources import arrow  # Most jobs have no other use for pandas.

        return _union([_part(*group, path) for group in arrow.read_groups(spark, files)], path)
    groups: dict[frozenset[str], list[File]] = defaultdict(list)
    footers, columns_of = {}, cache(lambda schema: frozenset(_COLUMN.findall(schema)))
    for file, schema in zip(files, schemas, strict=True):
        groups[columns_of(schema)].append(file)
        footers[columns_of(schema)] = schema

    def read(group: Sequence[File], schema: T.StructType | None = None) -> DataFrame:
        first, reader = group[0], spark.read.schema(schema) if schema else spark.read
        folders = {"basePath": first.root} if first.partition_keys else {}
        reader = reader.options(recursiveFileLookup=not folders, **folders)
        paths = locations if len(group) == len(files) else [file.path for file in group]
        return reader.parquet(*map(literal, paths))

    if len(groups) == 1:
        return _with_times(Scan.of(read(files), path), *footers.values())
    # The type of a folder's column is inferred from all the folders.
    keys = {key.lower() for key in files[0].partition_keys}
    partitions = [f for f in read(files).schema if f.name.lower() in keys] if keys else []
    parts = []
    for columns, group in groups.items():
        stored = spark.read.parquet(literal(group[0].path)).schema
        fields = [field for field in stored if field.name.lower() not in keys]
        rows = read(group, T.StructType([*fields, *partitions]))
        part = _part(group[0].path, rows.select("*", file_path(rows).alias(FILE)), path)
        parts.append(_with_times(part, footers[columns]))
    return _union(parts, path)


def _schemas(listing: FileListing, files: Sequence[File]) -> list[str] | None:
    """None if a file has a type that Spark cannot read."""
    try:
        schemas = list(listing.parquet_schemas(files))
    except SPARK_FAILURES as error:
        if "getLogicalTypeAnnotation" in str(error):  # One that is newer than Spark's Parquet.
            return None
        raise
    return None if any(map(_UNREADABLE_TYPE.search, set(schemas))) else schemas


def _part(file: str, rows: DataFrame, table: str) -> Scan:
    """`rows` end in FILE."""
    original_names = column_names.original_names(rows.columns[:-1], table)
    return Scan(rows.toDF(*original_names, FILE), file, original_names).with_fields()


def _union(parts: Sequence[Scan], table: str) -> Scan:
    scan = union_scans(_cast_to_common_types(align_names(parts), table), table)
    return replace(scan, frame=scan.frame.withColumns(Scan.all_rows()))


def _with_times(scan: Scan, schema: str) -> Scan:
    """Spark hands nanosecond timestamps over as plain integers."""
    zone = F.current_timezone()
    instants, groups = {}, list[str]()
    for indent, field, in_utc in _GROUP_OR_NANOSECONDS.findall(schema):
        groups[len(indent) // 2 - 1 :] = [field]
        name = scan.find(".".join(groups)) if in_utc else None
        if name and scan.types[name] == T.LongType():
            instant = F.expr(f"timestamp_micros({quoted(name)} div 1000)")
            instants[name] = instant if in_utc == "true" else F.to_utc_timestamp(instant, zone)
    return replace(scan, frame=scan.frame.withColumns(instants)) if instants else scan


def _cast_to_common_types(parts: Sequence[Scan], table: str) -> list[Scan]:
    casts: list[dict[str, Column]] = [{} for _ in parts]
    unlike_structs = []
    for name in dict.fromkeys(name for part in parts for name in part.original_names):
        having = [part for part in parts if name in part.original_names]
        if len({part.types[name] for part in having}) == 1:
            continue
        filled, common = having, _common_type([part.types[name] for part in having])
        if common is None:  # A writer gives a column with no values any type.
            filled = [part for part in having if _has_values(part, name)]
            common = _common_type([part.types[name] for part in filled or having[:1]])
        if common is None and all(part.is_struct(name) for part in filled):
            unlike_structs.append(name)  # Their fields are columns, each with its own common type.
            continue
        if common is None:
            raise _type_conflict(name, filled, table)
        for part, cast in zip(parts, casts, strict=True):
            if any(part is other for other in filled):
                cast[name] = _cast(part, name, common)
            elif isinstance(part.types.get(name), T.ArrayType) and isinstance(common, T.ArrayType):
                cast[name] = F.when(F.col(name).isNotNull(), F.array().cast(common))
            elif name in part.original_names:
                cast[name] = F.lit(None).cast(common)
    return [
        replace(part, frame=part.frame.withColumns(cast)).drop(unlike_structs)
        for part, cast in zip(parts, casts, strict=True)
    ]


def _has_values(part: Scan, name: str) -> bool:
    is_array = isinstance(part.types[name], T.ArrayType)
    return not part.frame.where(F.size(name) > 0 if is_array else F.col(name).isNotNull()).isEmpty()


def _common_type(types: Sequence[T.DataType]) -> T.DataType | None:
    if len(set(types)) == 1:
        return types[0]
    if all(isinstance(kind, _TIMES) for kind in types):
        return T.TimestampType()
    if all(isinstance(kind, T.IntegralType) for kind in types):
        return T.LongType()
    if all(isinstance(kind, T.NumericType) for kind in types):
        return T.DoubleType()
    elements = [kind.elementType for kind in types if isinstance(kind, T.ArrayType)]
    if len(elements) == len(types):
        element = _common_type(elements)
        return None if element is None else T.ArrayType(element)
    structs = [kind for kind in types if isinstance(kind, T.StructType)]
    fields = {field.name: field for struct in structs for field in struct}
    if len(structs) == len(types) and all(
        fields[f.name].dataType == f.dataType for struct in structs for f in struct
    ):
        return T.StructType(list(fields.values()))
    return None


def _cast(part: Scan, name: str, common: T.DataType) -> Column:
    column, stored = F.col(name), part.types[name]
    if "struct<" in common.simpleString():  # The union matches their fields by name.
        return column
    if common == T.DoubleType() and isinstance(stored, T.LongType | T.DecimalType):
        too_long = ~column.between(-_EXACT_IN_A_DOUBLE, _EXACT_IN_A_DOUBLE)
        stop = F.raise_error(f"Digits lost <{part.original_names[name]}> here")
        return F.when(too_long, stop).otherwise(column.cast(common))
    return column.cast(common)


def _type_conflict(name: str, parts: Sequence[Scan], table: str) -> BadInput:
    first = parts[0]
    other = next(
        (p for p in parts if _common_type([first.types[name], p.types[name]]) is None), parts[-1]
    )
    left, right = (f"{p.types[name].simpleString():.60} in {p.name}" for p in (first, other))
    return BadInput(
        f'{table} cannot be read: "{first.original_names[name]}" is {left}, and {right}. '
        "Rewrite them with one type."
    )
