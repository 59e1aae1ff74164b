"""The `runs` table: one row for each job, committed after everything else that it wrote."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import functions as F

from fraud_spark.masking import masked
from fraud_spark.runtime.frames import local_frame
from fraud_spark.store.warehouse import Warehouse

_TYPES = {
    **dict.fromkeys(("run_id", "job", "name", "outcome"), "string"),
    "exit_code": "int",
    **dict.fromkeys(("message", "started_at"), "string"),
    "seconds": "double",
    **dict.fromkeys(("source", "period", "model_version", "input_version", "report"), "string"),
    **dict.fromkeys(("counts", "timings", "notes", "config", "newest_label"), "string"),
}


@dataclass
class Run:
    run_id: str
    job: str
    name: str
    config: dict[str, Any]
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    outcome: str = "done"
    exit_code: int = 0
    message: str | None = None
    seconds: float = 0
    source: str | None = None
    period: str | None = None
    model_version: str | None = None
    input_version: str | None = None
    report: str | None = None
    newest_label: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def record(self) -> dict[str, Any]:
        return {name: masked(getattr(self, name)) for name in _TYPES}


def write_run(warehouse: Warehouse, run: Run) -> None:
    cells = [json.dumps(v) if isinstance(v, dict | list) else v for v in run.record().values()]
    row = local_frame(warehouse.root.spark, [cells], _TYPES)
    typed = {
        "started_at": F.to_timestamp("started_at"),
        "newest_label": F.to_timestamp("newest_label"),
        "counts": F.from_json("counts", "map<string,long>"),
        "timings": F.from_json("timings", "map<string,double>"),
        "notes": F.from_json("notes", "array<string>"),
    }
    warehouse.table("runs").append(row.withColumns(typed))
