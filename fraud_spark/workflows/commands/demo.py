"""`demo`: simulate payments, and `run` on them."""

from typing import Any

import yaml

from fraud_spark.config.job import Config
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.session import get_session
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.workflows.commands.run import run
from fraud_spark.workflows.commands.simulate import SMALL_ROWS, simulate
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.selection import Selection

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


def demo(folder: str, rows: int) -> None:
    """Leaves a config in `folder`, for the other commands."""
    root = StoragePath(get_session(small=rows <= SMALL_ROWS), folder)
    payments, config = (root / "payments").path, root / "demo.yaml"
    simulate(payments, "payments", rows, seed=0)
    settings = {"name": "demo", "input": {"path": payments}, **PAYMENT_SETTINGS}
    settings["output"] = {"path": folder}
    if not config.exists():
        config.write(yaml.safe_dump(settings, sort_keys=False).encode())
    job = Job.of("run", Config.checked(settings), Terminal())
    with job.recorded():
        run(job, Selection())
