"""Starts Spark, or joins the session that a notebook or spark-submit provides."""

import atexit
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from itertools import accumulate, chain
from pathlib import Path
from threading import Thread
from typing import Any, cast

from pyspark import SparkContext, SparkFiles
from pyspark.sql import SparkSession

from fraud_spark.runtime import jars, jvm
from fraud_spark.runtime.class_archive import ClassArchive
from fraud_spark.runtime.cluster import is_local_master

_PACKAGE = Path(__file__).parents[1]
_LOG_SETTINGS = Path(__file__).with_name("log4j2.properties").absolute()
QUIET_LOG = f"-Dlog4j2.configurationFile={_LOG_SETTINGS.as_uri()}"
DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_JAVA_OPTIONS = "spark.driver.defaultJavaOptions"
_SMALL_BYTES = 100_000_000
_DAEMON = "fraud_spark.runtime.daemon"


def get_session(
    overrides: Mapping[str, str] | None = None,
    small: bool = False,
    synapseml: bool = False,
    typical: bool = False,
) -> SparkSession:
    """The running session, the one that spark-submit has configured, or a new local one.

    A `typical` job loads the classes that most do, so that they are worth archiving.
    """
    if active := SparkSession.getActiveSession():
        return active
    builder = SparkSession.builder.appName("fraud-spark")
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        spark = builder.getOrCreate()
        # Spark 3.5's barrier stages leave a timer thread that keeps spark-submit alive for ever.
        atexit.register(spark.stop)
        return spark
    archive = _class_archive(synapseml)
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    listing = archive.start_listing() if typical else []
    settings = local_settings(small, synapseml)
    settings[_JAVA_OPTIONS] = " ".join([settings[_JAVA_OPTIONS], *archive.java_options(), *listing])
    for key, value in {**settings, **(overrides or {})}.items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    # Standard output is for results, and Delta prints there when it vacuums.
    system = cast(Any, spark.sparkContext._jvm).System
    system.setOut(system.err)
    if listing:
        atexit.register(archive.build_later, system.getProperty("java.class.path"))
    return spark


def _class_archive(synapseml: bool) -> ClassArchive:
    java, own = jars.java(), sorted((jars.spark_home() / "jars").glob("*.jar"))
    return ClassArchive.of(java, [*jars.needed(synapseml), *own], jars.cache_folder() / "classes")


def local_settings(small: bool = False, synapseml: bool = False) -> dict[str, str]:
    """One machine: loopback only, with half its memory left to XGBoost and Python."""
    cores, options = jvm.cores(), [QUIET_LOG, *jvm.java_options(small)]
    return DELTA_SETTINGS | {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": f"{max(1024, jvm.memory_bytes() // 2**21)}m",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars.needed(synapseml))),
        _JAVA_OPTIONS: " ".join(options),
        "spark.python.daemon.module": _DAEMON,
        # SQL's tasks set this. With it, `warm_up` starts the daemon that they will use.
        "spark.executorEnv.SPARK_SIMPLIFIED_TRACEBACK": "1",
        "spark.shuffle.compress": "false",
        "spark.shuffle.checksum.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Spark describes every plan for its UI, and again after each stage, even with the UI off.
        "spark.sql.ui.explainMode": "simple",
        # Each Delta table repeats the queries of the last, and 100 classes are soon pushed out.
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.shuffle.partitions": str(2 * cores),
        # Vacuum would otherwise list each table in 10,000 tasks.
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.databricks.delta.snapshotPartitions": "1",
    }


def preload(modules: Sequence[str]) -> None:
    """Import what will be needed later, while Java starts and Python would only wait."""
    # No daemon: Python can crash if it exits in the middle of an import.
    Thread(target=lambda: [*map(import_module, modules)]).start()


def warm_up(spark: SparkSession) -> None:
    """While one core plans the job's first queries, another starts the Python workers."""

    def start_workers() -> None:
        with suppress(Exception):  # The job itself will meet any fault, and report it.
            context.parallelize([0], 1).count()

    context = spark.sparkContext
    if context.getConf().get("spark.python.daemon.module") == _DAEMON:
        Thread(target=start_workers, daemon=True).start()


def is_small(*paths: str | None) -> bool:
    """Whether these are all local files or folders, of under 100 MB together."""
    roots = [Path(path) for path in paths if path]
    if not (roots and all(root.exists() for root in roots)):
        return False
    files = (file for root in roots for file in chain([root], root.rglob("*")) if file.is_file())
    return all(size < _SMALL_BYTES for size in accumulate(file.stat().st_size for file in files))


@contextmanager
def job_settings(spark: SparkSession, timezone: str) -> Iterator[None]:
    """The settings that results depend on, set once for a whole job and then undone."""
    settings = {
        "spark.sql.session.timeZone": timezone,
        # In a user's expression, division by zero and a failed cast give null on any platform.
        "spark.sql.ansi.enabled": "false",
        "spark.sql.legacy.timeParserPolicy": "CORRECTED",
        "spark.sql.legacy.parquet.nanosAsLong": "true",
        # Spark would stop at a date before 1900, not knowing which calendar the file is in.
        "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
        "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        # With the size of history's cells, this bounds the memory of a Python worker.
        "spark.sql.execution.arrow.maxRecordsPerBatch": "10000",
        # Java does not compile a long method, and the one that reads a wide table would be long.
        "spark.sql.codegen.hugeMethodLimit": "8000",
        # Planning a filter on a hash of every column would take time exponential in their number.
        # A `score` of a CSV of 35 columns would take over three times as long.
        "spark.sql.constraintPropagation.enabled": "false",
        # A task that writes one day then has no need to sort its rows by day.
        "spark.sql.maxConcurrentOutputFileWriters": "2",
        # A task holds a whole row group in memory, and a large one outlives Java's nursery.
        "parquet.block.size": str(16 * 2**20),
        # Spark would otherwise read a damaged page as if it were sound.
        "parquet.page.verify-checksum.enabled": "true",
        # A platform's defaults must not turn on what other engines cannot read.
        "spark.databricks.delta.properties.defaults.enableDeletionVectors": "false",
        "spark.databricks.delta.properties.defaults.columnMapping.mode": "none",
    }
    _ship_package(spark.sparkContext)
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, earlier in before.items():
            if earlier is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, earlier)


def package_zip(folder: Path) -> str:
    return shutil.make_archive(str(folder / "fraud_spark"), "zip", _PACKAGE.parent, _PACKAGE.name)


@cache
def _ship_package(context: SparkContext) -> None:
    """Executors need the dependencies installed, but always run the driver's copy of this code."""
    # In cluster mode the driver itself runs from a zip, which the executors have too.
    if not is_local_master(context.master) and _PACKAGE.is_dir():
        context.addPyFile(package_zip(Path(SparkFiles.getRootDirectory()).parent))
