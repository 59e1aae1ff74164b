"""The `scores` and `shadow_scores` tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.store.tables import Key, condition
from fraud_spark.store.warehouse import Warehouse

WAS_IN_FORCE = "was_in_force"
"""In the shadow, tells the record of what was acted on from a challenger's scores."""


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
        if not stored.exists():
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
        self, rows: DataFrame, version: str, days: Collection[date], held: list[Held], since: int
    ) -> None:
        """Scores of another version are a record of what was acted on, so they are kept first.

        `held` was read after commit `since`. What other jobs have committed from then on is only
        known once this one has, and is kept from the table's history.
        """
        scores, others = self.warehouse.table("scores"), F.col("model_version") != version
        if any(old.version != version for old in held):
            self._archive(scores.read().where(condition(self._key(days))).where(others))
        scores.replace(rows, self._key(days))
        for commit in range(since + 1, scores.last_commit()):
            then = scores.read(commit).where(condition(self._key(days))).where(others)
            if not then.isEmpty():
                self._archive(then)

    def put_in_shadow(self, rows: DataFrame, version: str, days: Collection[date]) -> None:
        key: Key = {**self._key(days), "model_version": version, WAS_IN_FORCE: [False]}
        shadow = self.warehouse.table("shadow_scores")
        shadow.replace(rows.withColumn(WAS_IN_FORCE, F.lit(False)), key)

    def add(self, rows: DataFrame, table: str, by_day: bool) -> None:
        """Row by row, leaving other scores alone. `by_day` lets an id have one on each day."""
        key = ["source", "id", *(["score_date"] if by_day else [])]
        if table == "shadow_scores":
            self._upsert_shadow(rows, key, was_in_force=False)
            return
        if (old := self.read(table)) is not None:
            new = rows.select(*key, F.col("model_version").alias("_version"))
            replaced = old.join(new, key).where("model_version != _version").select(*old.columns)
            if not replaced.isEmpty():
                self._archive(replaced)
        self.warehouse.table(table).upsert(rows, key)

    def _archive(self, rows: DataFrame) -> None:
        self._upsert_shadow(rows, ["source", "id", "score_date"], was_in_force=True)

    def _upsert_shadow(self, rows: DataFrame, key: Sequence[str], was_in_force: bool) -> None:
        marked = rows.withColumn(WAS_IN_FORCE, F.lit(was_in_force))
        self.warehouse.table("shadow_scores").upsert(marked, [*key, "model_version", WAS_IN_FORCE])

    def _key(self, days: Collection[date]) -> Key:
        return {"source": self.source, "score_date": days}
