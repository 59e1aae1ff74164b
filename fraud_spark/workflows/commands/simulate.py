"""`simulate`: made-up payments, loans or a warehouse of several tables, as Parquet."""

from functools import partial

from pyspark.sql import DataFrame

from fraud_spark.data.simulate.loans import loans
from fraud_spark.data.simulate.payments import payments
from fraud_spark.data.simulate.warehouse import TABLES, warehouse
from fraud_spark.errors import BadInput
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import get_session, job_settings
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.runtime.threads import run_parallel

SMALL_ROWS = 1_000_000
_MARKER = "_SIMULATED"


def simulate(folder: str, kind: str, rows: int, seed: int) -> None:
    """Replaces an earlier simulation, and nothing else."""
    spark, terminal = get_session(small=rows <= SMALL_ROWS), Terminal()
    path = StoragePath(spark, folder)
    several = kind == "warehouse"
    if several:
        _check_names(folder, [n for n in path.names() if n not in TABLES and n[0] != "."])
        for name in TABLES:
            _check_replaceable(path / name, f"{folder}/{name}")
    else:
        _check_replaceable(path, folder)
    with job_settings(spark, "UTC"), terminal.progress("Simulating", str):
        if several:
            tables = warehouse(spark, rows, seed)
            run_parallel([partial(_write, tables[name], path / name) for name in TABLES])
        else:
            _write((loans if kind == "loans" else payments)(spark, rows, seed), path)
    what = "payments, with their customers, chargebacks and reviews," if several else kind
    terminal.say(f"Wrote {rows:,} simulated {what} to {folder}.")


def _check_replaceable(path: StoragePath, folder: str) -> None:
    if path.names() and not (path / _MARKER).exists():
        raise BadInput(f"{folder} already holds other files. Name a new or empty folder.")
    _check_names(folder, [n for n in path.names() if not n.startswith(("part-", "_", "."))])


def _check_names(folder: str, foreign: list[str]) -> None:
    if foreign:
        raise BadInput(f"{folder} also holds {foreign[0]}. Name a new or empty folder.")


def _write(rows: DataFrame, path: StoragePath) -> None:
    rows.write.mode("overwrite").parquet(path.uri)
    (path / _MARKER).write(b"")
