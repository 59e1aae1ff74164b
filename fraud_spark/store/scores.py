"""The `scores` and `shadow_scores` tables. Every job writes them through `ScoreStore.write`.

An id has one score in force for each source, or one on each day where rows have no time. A score
leaves only when its id is scored again or it is withdrawn. It is then kept in the shadow, unless
the same model has scored it again on the same day.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.hashes import of_present_values
from fraud_spark.errors import GateFailed
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.store.column_types import match_stored_types
from fraud_spark.store.tables import DeltaTable, Key, condition
from fraud_spark.store.warehouse import Warehouse

IN_FORCE, SHADOW = "scores", "shadow_scores"
WAS_IN_FORCE = "was_in_force"
"""In the shadow, tells the record of what was acted on from a challenger's scores."""

_ROW = ["source", "id", "score_date"]
_CAUSE = "_cause"
_RESCORED, _MOVED, _WITHDRAWN, _DOUBLED = "rescored", "moved", "withdrawn", "doubled"
_BROADCAST_ROWS = 1_000_000
_MIN_REUSED_IDS = 50


@dataclass(frozen=True)
class StoredDay:
    """The stored scores of one day of one source, by one model version."""

    day: date
    version: str
    rows: int


@dataclass(frozen=True)
class NewScores:
    """Rows for `scores`, with distinct ids. They are read several times, and must not change."""

    rows: DataFrame
    version: str
    by_day: Mapping[date, int]
    id_range: tuple[str, str]
    dated: bool
    """Whether a row has a day of its own. Otherwise its id may have a score on each day."""
    own_ids: bool
    """False for ids made from the values, which change when a row is corrected."""

    @property
    def count(self) -> int:
        return sum(self.by_day.values())


@dataclass(frozen=True)
class Withdrawal:
    """The stored scores that go unless their ids are scored again."""

    days: Collection[date] = ()
    ids: DataFrame | None = None
    """If given, only these on those days."""
    max_share: float = 1
    """Of any one day."""
    from_other_sources: bool = False
    """Whether the same rows, stored under another source, go too."""


@dataclass(frozen=True)
class ScoreStore:
    """The rows of one source."""

    warehouse: Warehouse
    source: str

    def read(self, table: str, days: Collection[date] | None = None) -> DataFrame | None:
        stored = self.warehouse.table(table)
        if not stored.exists():
            return None
        rows = stored.read().where(F.col("source") == self.source)
        return rows if days is None else rows.where(condition({"score_date": days}))

    def load_log(self, table: str) -> None:
        """Delta keeps it, so this is work that `write` can be spared while a core is idle."""
        if (rows := self.read(table, [date.max])) is not None:
            rows.inputFiles()

    def current(self, table: str, version: str) -> DataFrame | None:
        """Those that new scores of this version would replace."""
        rows = self.read(table)
        return rows and rows.where(condition(_version_key(table, version) | self._key))

    def stored_days(self, table: str, days: Collection[date] | None = None) -> list[StoredDay]:
        rows = self.read(table, days)
        if rows is None:
            return []
        counts = rows.groupBy("score_date", "model_version").count()
        return [StoredDay(*row) for row in sorted(counts.collect())]

    def write(self, table: str, new: NewScores, withdrawal: Withdrawal) -> Counter[str]:
        """In one commit. Returns how many scores were `withdrawn`, and `moved` to another day."""
        target, rows = self.warehouse.table(table), new.rows
        if table == SHADOW:
            rows = rows.withColumn(WAS_IN_FORCE, F.lit(False))
        with target.locked():
            if not target.exists():
                target.append(_by_day(rows, new.by_day))
                return Counter()
            key = _version_key(table, new.version)
            leaving, removals = self._leaving(target, key, new, withdrawal)
            if not removals:
                if new.count:
                    target.append(_by_day(match_stored_types(rows, target), new.by_day))
                return Counter()
            sources = {self.source, *(removal.source for removal in removals)}
            days = {*new.by_day, *(removal.day for removal in removals)}
            touched = {**key, "source": sources, "score_date": days}
            sizes = target.read().where(condition(touched)).groupBy("source", "score_date").count()
            stored = {(source, day): count for source, day, count in sizes.collect()}
            self._check_losses(stored, removals, new, withdrawal.max_share)

            rows = match_stored_types(rows, target)
            before = target.read(target.last_commit()).where(condition(touched))
            if table == IN_FORCE and any(removal.archived for removal in removals):
                self._archive(before.join(leaving.where("_archived"), _ROW, "left_semi"), days)
            if sum(stored.values()) > sum(removal.rows for removal in removals):
                staying = before.join(leaving, _ROW, "left_anti")
                rows = rows.unionByName(staying, allowMissingColumns=True)
            # Were another program to write these days meanwhile, a retry would drop its rows.
            target.replace(_by_day(rows, days), touched, attempts=1)
        return sum((Counter({removal.cause: removal.rows}) for removal in removals), Counter())

    @property
    def _key(self) -> dict[str, str]:
        return {"source": self.source}

    def _leaving(
        self, target: DeltaTable, key: Key, new: NewScores, withdrawal: Withdrawal
    ) -> tuple[DataFrame, list["_Removal"]]:
        """The stored rows that this write ends, each with the reason, and their counts."""
        stored = target.read().where(condition(key)) if key else target.read()
        same_source, day = F.col("source") == self.source, F.col("score_date")
        # Any day may hold an id. Where ids rise with time, their range rules out most files.
        scored_again = F.col("id").between(*new.id_range)
        successor = F.col("id") == F.col("_id")
        if not new.dated:
            scored_again &= day.isin(*new.by_day)
            successor &= day == F.col("_day")
        withdrawn = same_source & day.isin(*withdrawal.days)
        stored = stored.where(scored_again | withdrawn)
        if stored.isEmpty():  # As on most nights.
            return stored, []
        if withdrawal.ids is not None:
            stored = stored.join(withdrawal.ids.withColumn("_listed", F.lit(True)), "id", "left")
            withdrawn &= F.col("_listed")
        successors = new.rows.selectExpr("id AS _id", "score_date AS _day", "input_hash AS _hash")
        successors = successors.hint("broadcast" if new.count <= _BROADCAST_ROWS else "merge")
        same_values = of_present_values(F.col("input_hash")) == of_present_values(F.col("_hash"))
        same_day = day.eqNullSafe(F.col("_day"))  # False, not null, for a row with no successor.
        cause = (
            F.when(same_source & same_day, _RESCORED)
            .when(same_source & F.col("_day").isNotNull(), _MOVED)
            .when(withdrawn, _WITHDRAWN)
            .when(same_values & F.lit(not key), _DOUBLED)
        )
        replaced = same_source & same_day & (F.col("model_version") == new.version)
        leaving = checkpoint(
            stored.join(successors, successor, "left")
            .select(*_ROW, cause.alias(_CAUSE), (~replaced).alias("_archived"))
            .where(F.col(_CAUSE).isNotNull())
        )
        removals = _count_removals(leaving)
        if withdrawal.from_other_sources or all(removal.cause != _DOUBLED for removal in removals):
            return leaving, removals
        self._refuse_doubles(leaving, new)
        return leaving.where(same_source), [
            removal for removal in removals if removal.cause != _DOUBLED
        ]

    def _refuse_doubles(self, leaving: DataFrame, new: NewScores) -> None:
        """Without ids and times of their own, a few rows of two tables can be alike by chance."""
        same_source = F.col("source") == self.source
        added = leaving.where(~same_source).join(leaving.where(same_source), "id", "left_anti")
        for other, rows in added.groupBy("source").count().orderBy(F.desc("count")).take(1):
            if (new.dated and new.own_ids) or rows > new.count / 2:
                raise GateFailed(
                    f"{rows:,} of these {new.count:,} rows already have scores, with the same ids "
                    f'and values, under the source "{other}". Storing them under "{self.source}" '
                    f'would count them twice. Pass --source "{other}", or move them with --replace.'
                )

    def _check_losses(
        self,
        stored: Mapping[tuple[str, date], int],
        removals: Collection["_Removal"],
        new: NewScores,
        max_share: float,
    ) -> None:
        lost: Counter[tuple[date, str]] = Counter()
        for removal in removals:
            lost[removal.day, removal.cause] += removal.rows
        for day in sorted(day for source, day in stored if source == self.source):
            had, withdrawn = stored[self.source, day], lost[day, _WITHDRAWN]
            if not new.own_ids:  # A new id may be the successor of a withdrawn one.
                withdrawn -= new.by_day.get(day, 0) - lost[day, _RESCORED]
            way_out = "or, if that is right, raise gates.max_withdrawn_share. Nothing was written."
            if withdrawn > max_share * had:
                raise GateFailed(
                    f"The input lacks {withdrawn:,} of the {had:,} rows that have scores on {day}, "
                    f"over the limit of {max_share:.0%}. Wait for the whole day, score this part "
                    f"without dates and --replace, {way_out}"
                )
            if (moved := lost[day, _MOVED]) > max(_MIN_REUSED_IDS, max_share * had):
                raise GateFailed(
                    f"{moved:,} of the {had:,} ids that have scores on {day} are now on another "
                    f"day, as if ids were used again. Make columns.id unique over days {way_out}"
                )

    def _archive(self, rows: DataFrame, days: Collection[date]) -> None:
        """Before the commit that removes them. The retry of a job that died adds none twice."""
        shadow, rows = self.warehouse.table(SHADOW), rows.withColumn(WAS_IN_FORCE, F.lit(True))
        with shadow.locked():
            if shadow.exists():
                rows = match_stored_types(rows, shadow)
                kept = shadow.read().where(condition({"score_date": days})).where(WAS_IN_FORCE)
                rows = rows.join(kept, [*_ROW, "run_id"], "left_anti")
            shadow.append(_by_day(rows, days))


@dataclass(frozen=True)
class _Removal:
    """Stored scores of one day that leave for one cause."""

    source: str
    day: date
    cause: str
    archived: bool
    rows: int


def _count_removals(leaving: DataFrame) -> list[_Removal]:
    counts = leaving.groupBy("source", "score_date", _CAUSE, "_archived").count()
    return [_Removal(*row) for row in counts.collect()]


def _version_key(table: str, version: str) -> dict[str, str | list[bool]]:
    """In the shadow, each challenger has scores of its own."""
    return {"model_version": version, WAS_IN_FORCE: [False]} if table == SHADOW else {}


def _by_day(rows: DataFrame, days: Collection[date]) -> DataFrame:
    """Otherwise every task leaves a small file in every day."""
    return rows.repartition("score_date") if len(days) > 1 else rows
