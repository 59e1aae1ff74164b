"""What lies under an output path."""

from dataclasses import dataclass

from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.registry import Registry
from fraud_spark.store.tables import DeltaTable

PARTITIONS = {
    "scores": ("score_date",),
    "shadow_scores": ("score_date",),
    "features": ("_date",),
    "lift": (),
    "metrics": (),
    "bands": (),
    "drift": (),
    "clean": (),
    "rejects": (),
    "runs": (),
}
_INDEXED = dict.fromkeys(("scores", "shadow_scores"), ("source", "id", "event_time")) | {
    "features": ("_source", "id", "_time")
}
"""Recording the range of every column takes a quarter of the time of writing scores."""


@dataclass(frozen=True)
class Warehouse:
    root: StoragePath
    database: str | None = None

    def table(self, name: str) -> DeltaTable:
        catalog_name = self.database and f"{self.database}.{name}"
        indexed = _INDEXED.get(name, ())
        return DeltaTable(
            self.root / name, self.root / "locks" / name, PARTITIONS[name], catalog_name, indexed
        )

    @property
    def registry(self) -> Registry:
        return Registry(self.root)
