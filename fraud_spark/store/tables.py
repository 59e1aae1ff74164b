"""Delta tables, written so that a rerun replaces only its own rows."""

import random
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar

import delta
from pyspark.sql import DataFrame, DataFrameWriter

from fraud_spark.data.parsing import sql
from fraud_spark.errors import FraudSparkError
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.locks import locked

Key = Mapping[str, str | Collection[str | date | bool]]
_Result = TypeVar("_Result")
ATTEMPTS = 6
KEEP_DAYS = 30
_FILE_RETENTION = "delta.deletedFileRetentionDuration"
_KNOWN_SINCE = "fraud_spark.replacedFilesKnownSince"
ROWS_PER_FILE = 5_000_000
_LOST_A_RACE = ("DELTA_CONCURRENT_", "DELTA_PROTOCOL_CHANGED", "DELTA_METADATA_CHANGED")


@dataclass(frozen=True)
class DeltaTable:
    path: StoragePath
    lock_folder: StoragePath
    partitions: Sequence[str] = ()
    catalog_name: str | None = None
    indexed: Sequence[str] = ()
    """If given, the only columns whose range in each file a new table records."""

    def locked(self) -> AbstractContextManager[None]:
        """Every commit takes the lock, since Delta's own log is not safe on S3. Hold it for longer
        where what is written depends on what was read."""
        return locked(self.lock_folder)

    def exists(self) -> bool:
        return self.last_commit() >= 0

    def last_commit(self) -> int:
        """-1 before the first."""
        return self.path.last_delta_commit()

    def read(self, commit: int | None = None) -> DataFrame:
        pinned = {} if commit is None else {"versionAsOf": commit}
        return self.path.spark.read.format("delta").options(**pinned).load(self.path.uri)

    def replace(self, rows: DataFrame, key: Key | None, attempts: int = ATTEMPTS) -> None:
        """In one commit, put `rows` in the place of the stored rows that have this key.

        With no key, as for a model that is new, there are none to look for.
        """
        if key is None:
            self.append(rows)
            return
        options = {"replaceWhere": condition(key), "mergeSchema": "true"}
        self._commit(rows.write.mode("overwrite").options(**options), attempts)

    def overwrite(self, rows: DataFrame) -> None:
        self._commit(rows.write.mode("overwrite").option("overwriteSchema", True))

    def append(self, rows: DataFrame) -> None:
        self._commit(rows.write.mode("append").option("mergeSchema", True))

    def compact(self) -> tuple[int, int]:
        """Returns how many files were merged, and into how many."""
        done = self._retried(lambda: self._handle().optimize().executeCompaction())
        metrics = done.collect()[0].metrics
        return metrics.numFilesRemoved, metrics.numFilesAdded

    def vacuum(self, keep_days: int) -> date | None:
        """Delete the files that no version of those days needs, or return the day from which
        that will be safe.

        Delta forgets when a file was replaced once the table's retention has passed, and then
        deletes it by its age. So a longer retention must first have been in force for a while.
        """
        spark, now, keep = self.path.spark, datetime.now(UTC), timedelta(keep_days)
        properties = self._handle().detail().collect()[0].properties
        length = "SELECT unix_seconds(timestamp_seconds(0) + CAST(:given AS INTERVAL))"
        given = {"given": properties.get(_FILE_RETENTION, "7 days")}
        retention = timedelta(seconds=spark.sql(length, given).collect()[0][0])
        known_since = datetime.fromisoformat(properties.get(_KNOWN_SINCE, "1970-01-01T00:00Z"))
        if retention != keep:
            known_since = max(known_since, now - retention)
            changed = _retention(keep_days) | {_KNOWN_SINCE: known_since.isoformat()}
            listed = ", ".join(f"'{name}' = '{value}'" for name, value in changed.items())
            table = f"delta.{sql.quoted(self.path.uri)}"
            self._retried(lambda: spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({listed})"))
        if now < known_since + keep:
            return (known_since + keep).date() + timedelta(1)
        self._retried(lambda: self._handle().vacuum(keep_days * 24.0))
        return None

    def _handle(self) -> delta.DeltaTable:
        return delta.DeltaTable.forPath(self.path.spark, self.path.uri)

    def _commit(self, writer: DataFrameWriter, attempts: int = ATTEMPTS) -> None:
        writer = writer.format("delta").partitionBy(*self.partitions)
        writer = writer.options(partitionOverwriteMode="static", maxRecordsPerFile=ROWS_PER_FILE)
        writer = writer.options(**_retention(KEEP_DAYS))  # These count only for a new table.
        if self.indexed:
            writer = writer.option("delta.dataSkippingStatsColumns", ",".join(self.indexed))
        self._retried(lambda: writer.save(self.path.uri), attempts)
        self._register()

    def _retried(self, write: Callable[[], _Result], attempts: int = ATTEMPTS) -> _Result:
        """Delta refuses a write that has lost to another program's, which then runs again."""
        for attempt in range(attempts):
            try:
                with self.locked():
                    return write()
            except Exception as error:
                if not any(name in str(error) for name in _LOST_A_RACE):
                    raise
            time.sleep(random.SystemRandom().uniform(0, 2**attempt))
        raise FraudSparkError(f"Others kept writing the same rows of {self.path}. Run again.")

    def _register(self) -> None:
        spark = self.path.spark
        if self.catalog_name and not spark.catalog.tableExists(self.catalog_name):
            spark.catalog.createTable(self.catalog_name, self.path.uri, "delta")


def _retention(days: int) -> dict[str, str]:
    log_days = max(days, KEEP_DAYS)
    return {
        _FILE_RETENTION: f"interval {days} days",
        "delta.logRetentionDuration": f"interval {log_days} days",
    }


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
    return sql.literal(value)
