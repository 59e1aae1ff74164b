"""`demo`: simulate a bank's tables, train on three months of them, and score the fourth."""

import shlex
from datetime import date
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

_FIRST_SCORED_DAY, _LAST_REVIEWED_DAY = date(2024, 4, 1), date(2024, 4, 28)


def demo(folder: str, rows: int) -> None:
    """Leaves a config in `folder`, for the other commands."""
    root = StoragePath(get_session(small=rows <= SMALL_ROWS), folder)
    data, config = (root / "data").path, root / "demo.yaml"
    simulate(data, "warehouse", rows, seed=0)
    settings = demo_settings(data, folder)
    if not config.exists():
        config.write(yaml.safe_dump(settings, sort_keys=False).encode())
    job = Job.of("run", Config.checked(settings), Terminal())
    with job.recorded():
        run(job, Selection(start=_FIRST_SCORED_DAY))
        job.terminal.say(
            f"Next, a day's alerts in cases: fraud-spark alerts {shlex.quote(config.path)} "
            f"--date {_LAST_REVIEWED_DAY} --cases card_id,device_id"
        )


def demo_settings(data: str, output: str) -> dict[str, Any]:
    def source(table: str, time: str) -> dict[str, str]:
        return {"path": f"{data}/{table}", "key": "payment_id", "time": time}

    verdicts = {"label": "verdict", "positive": "fraud", "negative": "genuine"}
    cards = {"by": "device_id", "agg": "distinct", "of": "card_id", "window": "7d"}
    return {
        "name": "demo",
        "input": {"path": f"{data}/payments"},
        "tables": {
            "customer": {"path": f"{data}/customers", "key": "card_id", "time": "valid_from"}
        },
        "labels": {
            "mature_after": "14d",
            "sources": {
                "chargebacks": source("chargebacks", "reported_at"),
                "reviews": source("reviews", "decided_at") | verdicts,
            },
        },
        "columns": {
            "id": "payment_id",
            "time": "booked_at",
            "amount": "amount",
            "entities": ["card_id", "merchant_id"],
            "exclude": ["device_id"],
        },
        "history": {"windows": ["1d", "7d"], "aggregates": {"cards_on_device": cards}},
        # A short test leaves enough frauds to validate on the last rows, with no fit for each fold.
        "split": {"test": {"from": date(2024, 3, 25), "until": _FIRST_SCORED_DAY}},
        "segments": ["channel"],
        "alerts": {"review_cost": 5},
        "output": {"path": output},
    }
