"""`simulate`: made-up payments or loans, as Parquet."""

from fraud_spark.data.simulate.loans import loans
from fraud_spark.data.simulate.payments import payments
from fraud_spark.errors import BadInput
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import get_session, job_settings
from fraud_spark.runtime.storage import StoragePath

SMALL_ROWS = 1_000_000
_MARKER = "_SIMULATED"


def simulate(folder: str, kind: str, rows: int, seed: int) -> None:
    """Replaces an earlier simulation, and nothing else."""
    spark, terminal = get_session(small=rows <= SMALL_ROWS), Terminal()
    path = StoragePath(spark, folder)
    if path.names() and not (path / _MARKER).exists():
        raise BadInput(f"{folder} already holds other files. Name a new or empty folder.")
    generate = loans if kind == "loans" else payments
    with job_settings(spark, "UTC"), terminal.progress("Simulating", str):
        foreign = [name for name in path.names() if not name.startswith(("part-", "_", "."))]
        if foreign:
            raise BadInput(f"{folder} also holds {foreign[0]}. Name a new or empty folder.")
        generate(spark, rows, seed).write.mode("overwrite").parquet(folder)
        (path / _MARKER).write(b"")
    terminal.say(f"Wrote {rows:,} simulated {kind} to {folder}.")
