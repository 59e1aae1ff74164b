"""Opens a path, a catalog table or a DataFrame."""

import re
from itertools import islice
from os.path import expanduser

from delta.tables import DeltaTable
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from fraud_spark.config.table import Source
from fraud_spark.data.csv_rows import read_csv
from fraud_spark.data.files import Files
from fraud_spark.data.parquet_rows import read_parquet
from fraud_spark.data.scan import Scan, reading
from fraud_spark.errors import BadInput

_OTHER_FORMATS = re.compile(r"\.(xlsx?|xlsb|ods|zip|7z|tar|json|jsonl|orc|avro|feather)(\.gz)?$")
_FILES_LOOKED_AT = 5


def open_source(spark: SparkSession, source: Source, origin: str | DataFrame | None) -> Scan:
    """`origin`, when given, takes the place of the source's own path or table."""
    if isinstance(origin, DataFrame):
        return Scan.of(origin, "the DataFrame")
    if origin is not None:
        source = source.model_copy(update={"path": origin, "table": None, "format": None})
    try:
        with reading(source.path or source.table or ""):
            if source.table:
                return _catalog_table(spark, source.table)
            if source.path:
                return _path(spark, expanduser(source.path), source)
    except (AnalysisException, ParseException) as error:
        problem = str(error).strip().splitlines()[0]
        raise BadInput(f"{source.path or source.table} cannot be read: {problem}") from None
    raise BadInput("No table is named. Set `input.path` or `input.table`.")


def _catalog_table(spark: SparkSession, name: str) -> Scan:
    if not spark.catalog.tableExists(name):
        raise BadInput(f'The catalog has no table "{name}". For files, use `path`.')
    try:
        version = _latest(DeltaTable.forName(spark, name))
    except AnalysisException:
        return Scan.of(spark.table(name), name)
    return Scan.of(spark.read.option("versionAsOf", version).table(name), name, version)


def _path(spark: SparkSession, path: str, source: Source) -> Scan:
    system = Files(spark)
    if source.format == "delta" or (not source.format and system.is_delta(path)):
        version = _latest(DeltaTable.forPath(spark, system.qualified(path)))
        reader = spark.read.format("delta").option("versionAsOf", version)
        return Scan.of(reader.load(system.qualified(path)), path, version)
    files = list(islice(system.under(path), _FILES_LOOKED_AT))
    if not files:
        problem = "is empty" if system.exists(path) else "does not exist"
        raise BadInput(f"{path} {problem}. Give a CSV, Parquet or Delta file or folder.")
    parquet = next((file for file in files if system.head(file, 4) == b"PAR1"), None)
    if source.format == "parquet" or (parquet and not source.format):
        return read_parquet(spark, system, path, parquet or files[0])
    if not source.format and all(_OTHER_FORMATS.search(file.name.lower()) for file in files):
        raise BadInput(f"{path} is not CSV, Parquet or Delta. Unpack it or save it as one of them.")
    return read_csv(spark, path, source)


def _latest(table: DeltaTable) -> str:
    return str(table.history(1).select("version").collect()[0][0])
