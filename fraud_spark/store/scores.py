"""The `scores` and `shadow_scores` tables."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.store.tables import Key, condition
from fraud_spark.store.warehouse import Warehouse


@dataclass(frozen=True)
class Held:
    """The stored scores of one day of one source, by one model version."""

    day: date
    version: str
    rows: int


@dataclass(frozen=True)
class Scores:
    """The rows of one source."""

    warehouse: Warehouse
    source: str

    def read(self, table: str, days: Collection[date] | None = None) -> DataFrame | None:
        stored = self.warehouse.table(table)
        if not stored.exists() or days == []:
            return None
        rows = stored.read().where(F.col("source") == self.source)
        return rows if days is None else rows.where(condition({"score_date": days}))

    def held(self, table: str, days: Collection[date] | None = None) -> list[Held]:
        rows = self.read(table, days)
        if rows is None:
            return []
        counts = rows.groupBy("score_date", "model_version").count()
        return [Held(*row) for row in sorted(counts.collect())]

    def put_in_force(
        self, rows: DataFrame, version: str, days: Collection[date], held: list[Held]
    ) -> None:
        """Scores of another version are a record of what was acted on, so they are kept first."""
        replaced = defaultdict(list)
        for old in held:
            if old.version != version:
                replaced[old.version].append(old.day)
        scores = self.warehouse.table("scores")
        for old_version, old_days in replaced.items():
            key: Key = {"source": self.source, "score_date": old_days, "model_version": old_version}
            self.put_in_shadow(scores.read().where(condition(key)), old_version, old_days)
        scores.replace(rows, {"source": self.source, "score_date": days})

    def add(self, rows: DataFrame, table: str) -> None:
        """Row by row, leaving the other scores of their days alone."""
        shadow, key = self.warehouse.table("shadow_scores"), ["source", "id"]
        if table == "shadow_scores":
            shadow.upsert(rows, [*key, "model_version"])
            return
        if (old := self.read(table)) is not None:
            new = rows.select(F.col("id").alias("_id"), F.col("model_version").alias("_version"))
            other = (old["id"] == new["_id"]) & (old["model_version"] != new["_version"])
            if not (replaced := old.join(new, other, "left_semi")).isEmpty():
                shadow.upsert(replaced, [*key, "model_version", "score_date"])
        self.warehouse.table(table).upsert(rows, key)

    def put_in_shadow(self, rows: DataFrame, version: str, days: Collection[date]) -> None:
        key: Key = {"source": self.source, "score_date": days, "model_version": version}
        self.warehouse.table("shadow_scores").replace(rows, key)
