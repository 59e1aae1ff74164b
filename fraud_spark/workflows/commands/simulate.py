"""`simulate` and `demo`: made-up data, and the config that suits it."""

from typing import Any

import yaml

from fraud_spark.config.job import Config
from fraud_spark.data.simulate.loans import loans
from fraud_spark.data.simulate.payments import payments
from fraud_spark.errors import BadInput
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import get_session, job_settings
from fraud_spark.runtime.storage import StoragePath

_FEW_ROWS = 1_000_000
_MARKER = "_SIMULATED"
PAYMENT_SETTINGS: dict[str, Any] = {
    "columns": {
        "id": "payment_id",
        "label": "is_fraud",
        "time": "booked_at",
        "amount": "amount",
        "entities": ["card_id", "merchant_id"],
    },
    "label_delay": "7d",
    "segments": ["channel"],
    "alerts": {"review_cost": 5},
}


def simulate(terminal: Terminal, folder: str, kind: str, rows: int, seed: int) -> None:
    """Replaces an earlier simulation, and nothing else."""
    spark = get_session(small=rows <= _FEW_ROWS)
    place = StoragePath(spark, folder)
    if place.names() and not (place / _MARKER).exists():
        raise BadInput(f"{folder} already holds other files. Name a new or empty folder.")
    generate = loans if kind == "loans" else payments
    with job_settings(spark, "UTC"), terminal.progress("Simulating", str):
        foreign = [name for name in place.names() if not name.startswith(("part-", "_", "."))]
        if foreign:
            raise BadInput(f"{folder} also holds {foreign[0]}. Name a new or empty folder.")
        generate(spark, rows, seed).write.mode("overwrite").parquet(folder)
        (place / _MARKER).write(b"")
    terminal.say(f"Wrote {rows:,} simulated {kind} to {folder}.")


def demo_config(terminal: Terminal, folder: str, rows: int) -> Config:
    """Simulate payments under `folder`, and leave a config there for the other commands."""
    root = StoragePath(get_session(small=rows <= _FEW_ROWS), folder)
    simulate(terminal, (root / "payments").path, "payments", rows, seed=0)
    settings = {
        "name": "demo",
        "input": {"path": (root / "payments").path},
        **PAYMENT_SETTINGS,
        "output": {"path": folder},
    }
    if not (root / "demo.yaml").exists():
        (root / "demo.yaml").write(yaml.safe_dump(settings, sort_keys=False).encode())
    return Config.checked(settings)
