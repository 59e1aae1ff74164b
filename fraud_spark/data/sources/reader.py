"""Opens a path, a catalog table or a DataFrame."""

import re
from dataclasses import replace
from itertools import islice
from os.path import expanduser
from urllib.parse import unquote

from delta.tables import DeltaTable
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from fraud_spark.config.input import SourceConfig
from fraud_spark.data.sources import folders
from fraud_spark.data.sources.csv import read_csv
from fraud_spark.data.sources.parquet import read_parquet
from fraud_spark.data.sources.scan import Scan, reading
from fraud_spark.errors import BadInput
from fraud_spark.runtime.listing import File, FileListing, literal
from fraud_spark.runtime.storage import StoragePath

Origin = str | DataFrame | None

_OTHER_FORMATS = re.compile(
    r"\.(xls[xbm]?|ods|zip|7z|rar|tar|tgz|xz|jsonl?|ndjson|xml|orc|avro|feather|arrow|sas7bdat|xpt|"
    r"dta|z?sav|rds|rda|rdata|arff|h5|hdf5|pkl|pickle|np[yz]|sqlite3?|duckdb|mdb|accdb|pdf)(\.gz)?$"
)
_FILES_LOOKED_AT = 5
_FOLDERS_LOOKED_AT = 50


def open_source(spark: SparkSession, source: SourceConfig, origin: Origin) -> Scan:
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


def _path(spark: SparkSession, path: str, source: SourceConfig) -> Scan:
    root = StoragePath(spark, path)
    if root.is_delta_table():
        if source.format not in (None, "delta"):
            raise BadInput(
                f"{path} is a Delta table, whose files also hold rows that were deleted or "
                f"replaced. Remove `format: {source.format}`."
            )
        version = str(max(0, root.last_delta_commit()))
        reader = spark.read.format("delta").option("versionAsOf", version)
        return Scan.of(reader.load(root.uri), path, version)
    listing = FileListing(root)
    committed = _committed(root, listing.files())
    # An empty Parquet file is a copy that failed, where other empty files are markers.
    listed = [file for file in committed if file.size or folders.is_named_parquet(file)]
    if not any(file.size for file in listed):
        problem = "is empty" if root.exists() else "does not exist"
        raise BadInput(f"{path} {problem}. Give a CSV, Parquet or Delta file or folder.")
    files = folders.without_backups(listed)
    starts = (StoragePath(spark, file.path).read(4) for file in files[:_FILES_LOOKED_AT])
    is_parquet = source.format != "csv" and (bool(source.format) or b"PAR1" in starts)
    if is_parquet:
        _check_not_delta(spark, files, path)
    if source.format == "delta":
        raise BadInput(f"{path} cannot be read as Delta: it has no _delta_log. Remove `format`.")
    endings = [_OTHER_FORMATS.search(file.name.lower()) for file in files]
    if all(endings) and endings[0] and not (is_parquet or source.format):
        raise BadInput(
            f"{path} is not CSV, Parquet or Delta, and .{endings[0][1]} files are not read. Unpack "
            "it or save it as one of them."
        )
    files = folders.without_copies(files if is_parquet else folders.named_csv(files))
    folders.check_partitions(files, path)
    if is_parquet:
        is_all = len(files) == len(committed) and len({file.root for file in files}) == 1
        locations = [files[0].root] if is_all else [file.path for file in files]
        scan = read_parquet(spark, listing, path, files, locations)
    else:
        scan = read_csv(spark, path, files, source)
    taken = set(files)
    return replace(scan, ignored_files=[file.name for file in listed if file not in taken])


def _committed(root: StoragePath, files: list[File]) -> list[File]:
    """A streaming job's folder also holds the files of batches that failed or are under way."""
    if not (files and files[0].path != files[0].root and (root / "_spark_metadata").exists()):
        return files
    logged = root.spark.read.schema("_none int").parquet(literal(root.path)).inputFiles()
    names = {unquote(uri).rpartition("/")[2] for uri in logged}
    return [file for file in files if file.name in names]


def _check_not_delta(spark: SparkSession, files: list[File], path: str) -> None:
    # Partition folders are many, and none of them is a table.
    parents = dict.fromkeys(re.sub(r"(/[^/]*=[^/]*)+$", "", file.folder) for file in files)
    looked_at = dict.fromkeys([files[0].folder, *islice(parents, _FOLDERS_LOOKED_AT)])
    tables = (StoragePath(spark, folder).delta_table_above() for folder in looked_at)
    if table := next(filter(None, tables), None):
        raise BadInput(
            f"{path} names files of the Delta table {table}, which also hold rows that were "
            "deleted or replaced. Give the table's own path, and select rows with --date, --from "
            "and --until, or with `input.where`."
        )


def _latest(table: DeltaTable) -> str:
    return str(table.history(1).select("version").collect()[0][0])
