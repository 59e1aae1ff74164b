"""Delta tables, written so that a rerun replaces only its own rows."""

import random
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

import delta
from pyspark.sql import DataFrame, DataFrameWriter

from fraud_spark.data import texts
from fraud_spark.errors import FraudSparkError
from fraud_spark.store.files import Place

Key = Mapping[str, str | Collection[str | date | bool]]
_Result = TypeVar("_Result")
ATTEMPTS = 6
ROWS_PER_FILE = 5_000_000
_LOST_A_RACE = ("DELTA_CONCURRENT_", "DELTA_PROTOCOL_CHANGED", "DELTA_METADATA_CHANGED")


@dataclass(frozen=True)
class DeltaTable:
    place: Place
    partitions: Sequence[str] = ()
    catalog_name: str | None = None
    indexed: Sequence[str] = ()
    """If given, the only columns whose range in each file a new table records."""

    def exists(self) -> bool:
        return self.last_commit() >= 0

    def last_commit(self) -> int:
        """-1 before the first."""
        commits = (name.removesuffix(".json") for name in (self.place / "_delta_log").names())
        return max((int(number) for number in commits if number.isdigit()), default=-1)

    def read(self, commit: int | None = None) -> DataFrame:
        pinned = {} if commit is None else {"versionAsOf": commit}
        return self.place.spark.read.format("delta").options(**pinned).load(self.place.uri)

    def replace(self, rows: DataFrame, key: Key | None) -> None:
        """In one commit, put `rows` in the place of the stored rows that have this key.

        With no key, as for a model that is new, there are none to look for.
        """
        if key is None:
            self.append(rows)
            return
        options = {"replaceWhere": condition(key), "mergeSchema": "true"}
        self._commit(rows.write.mode("overwrite").options(**options))

    def overwrite(self, rows: DataFrame) -> None:
        self._commit(rows.write.mode("overwrite").option("overwriteSchema", True))

    def append(self, rows: DataFrame) -> None:
        self._commit(rows.write.mode("append").option("mergeSchema", True))

    def upsert(self, rows: DataFrame, key: Sequence[str]) -> None:
        """In one commit, put each row in the place of the stored one with its key, or add it."""
        if not self.exists():
            self.append(rows.limit(0))
        same = " AND ".join(f"stored.`{name}` = new.`{name}`" for name in key)
        self._retried(
            lambda: (
                self._handle()
                .alias("stored")
                .merge(rows.alias("new"), same)
                .withSchemaEvolution()
                .whenMatchedUpdateAll()
                .whenNotMatchedInsertAll()
                .execute()
            )
        )

    def compact(self, keep_days: int) -> tuple[int, int]:
        """Returns how many files were merged, and into how many."""
        done = self._retried(lambda: self._handle().optimize().executeCompaction())
        metrics = done.collect()[0].metrics
        self._handle().vacuum(keep_days * 24.0)
        return metrics.numFilesRemoved, metrics.numFilesAdded

    def _handle(self) -> delta.DeltaTable:
        return delta.DeltaTable.forPath(self.place.spark, self.place.uri)

    def _commit(self, writer: DataFrameWriter) -> None:
        writer = writer.format("delta").partitionBy(*self.partitions)
        writer = writer.options(partitionOverwriteMode="static", maxRecordsPerFile=ROWS_PER_FILE)
        if self.indexed:
            writer = writer.option("delta.dataSkippingStatsColumns", ",".join(self.indexed))
        self._retried(lambda: writer.save(self.place.uri))
        self._register()

    def _retried(self, write: Callable[[], _Result]) -> _Result:
        """Delta refuses the loser of two writes to the same rows, which then runs again."""
        for attempt in range(ATTEMPTS):
            try:
                return write()
            except Exception as error:
                if not any(name in str(error) for name in _LOST_A_RACE):
                    raise
            time.sleep(random.SystemRandom().uniform(0, 2**attempt))
        raise FraudSparkError(f"Other jobs kept writing the same rows of {self.place}. Run again.")

    def _register(self) -> None:
        spark = self.place.spark
        if self.catalog_name and not spark.catalog.tableExists(self.catalog_name):
            spark.catalog.createTable(self.catalog_name, self.place.uri, "delta")


def condition(key: Key) -> str:
    """Delta takes its condition only as SQL."""
    lists = {name: [given] if isinstance(given, str) else given for name, given in key.items()}
    return " AND ".join(
        f"`{name}` IN ({', '.join(map(_literal, values))})" for name, values in lists.items()
    )


def _literal(value: str | date | bool) -> str:
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, date):
        return f"DATE'{value.isoformat()}'"
    return texts.literal(value)
