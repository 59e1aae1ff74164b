"""Reads Parquet files as one table, although each may spell its columns in its own way."""

import re
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from fraud_spark.data import headers
from fraud_spark.data.files import File, Files, literal
from fraud_spark.data.scan import Scan
from fraud_spark.data.texts import quoted
from fraud_spark.errors import BadInput

_NANOSECONDS = re.compile(r"^  \w+ int64 (.+) \(TIMESTAMP\(NANOS,(true|false)\)\)", re.MULTILINE)


def read_parquet(spark: SparkSession, system: Files, path: str, first: File) -> Scan:
    reader = spark.read.options(mergeSchema=True, recursiveFileLookup=not first.partitioned)
    rows = reader.parquet(literal(path) if system.exists(path) else path)
    respelt = _respelt(system, rows)
    for spellings in respelt:
        rows = _as_one(rows, spellings, path)
    scan = Scan.of(rows, path)
    # Spark hands nanosecond timestamps over as plain integers.
    zone = F.current_timezone()
    instants = {}
    for spelling, in_utc in _NANOSECONDS.findall(system.parquet_schema(first.path)):
        name = headers.find(spelling, scan.spelt) or spelling
        instant = F.expr(f"timestamp_micros({quoted(name)} div 1000)")
        instants[name] = instant if in_utc == "true" else F.to_utc_timestamp(instant, zone)
    frame = scan.frame.withColumns(instants) if instants else scan.frame
    return replace(scan, frame=frame)


def _respelt(system: Files, rows: DataFrame) -> list[list[str]]:
    """Names such as `deviceRisk` and `device_risk` are one column, unless a file has both."""
    by_letters = defaultdict(list)
    for name in rows.columns:
        by_letters[headers.letters(name)].append(name)
    alike = {letters: names for letters, names in by_letters.items() if letters and names[1:]}
    stored: set[str] = set()
    for uri in rows.inputFiles() if alike else ():
        own = system.parquet_columns(unquote(uri))
        stored.update(map(str.lower, own))
        found = [*map(headers.letters, own)]
        if not (alike := {key: names for key, names in alike.items() if found.count(key) < 2}):
            break
    # A name that no file has is a folder's, and stands beside the others in every row.
    return [names for names in alike.values() if stored.issuperset(map(str.lower, names))]


def _as_one(rows: DataFrame, spellings: list[str], table: str) -> DataFrame:
    kept, *others = spellings
    types = {rows.schema[name].dataType for name in spellings}
    if len(types) > 1 and not all(isinstance(kind, NumericType) for kind in types):
        raise BadInput(
            f'{table} cannot be read: its files spell one column "{kept}" and "{others[0]}", and '
            "give it different types. Rewrite them with one schema."
        )
    merged = f"coalesce({', '.join(map(quoted, spellings))}) AS {quoted(kept)}"
    return rows.selectExpr(
        *(merged if name == kept else quoted(name) for name in rows.columns if name not in others)
    )
