"""What Spark hands the engine of each row: hashes, numbers and flags, none of them null."""

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame

from fraud_spark import names
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.features.history.entity_pass import EntityPass
from fraud_spark.features.history.scopes import (
    FRAUD_AT,
    GOOD_AT,
    NEVER,
    ROW,
    TIME,
    WANTED,
    Scope,
    condition_column,
    hash_column,
    recurrence_column,
    value_column,
)
from fraud_spark.features.history.statistics import STATISTICS

ROW_SQL = f"xxhash64({names.ID})"


def of_wanted(rows: DataFrame, passes: Sequence[EntityPass]) -> DataFrame:
    keys = _hashes(rows, (name for each in passes for name in each.entities))
    return _select(rows, {ROW: ROW_SQL, TIME: _micros(names.TIME)} | keys)


def of_input(
    rows: DataFrame, wanted: str, passes: Sequence[EntityPass], all_ids: bool
) -> DataFrame:
    columns = {
        ROW: ROW_SQL if all_ids else f"IF({wanted}, {ROW_SQL}, 0)",
        WANTED: wanted,
        FRAUD_AT: _micros(names.FRAUD_AT),
        GOOD_AT: _micros(names.GOOD_AT),
    }
    columns |= _hashes(rows, (name for each in passes for name in each.entities))
    return _of_streams(rows, None, passes, columns)


def of_events(rows: DataFrame, table: str, passes: Sequence[EntityPass]) -> DataFrame:
    return _of_streams(rows, table, passes, {})


def _of_streams(
    rows: DataFrame, table: str | None, passes: Sequence[EntityPass], columns: dict[str, str]
) -> DataFrame:
    features = [f for each in passes for f in each.features if f.table == table]
    streams = [s for each in passes for s in each.streams.values() if s.source.table == table]
    distinct = [scope for stream in streams for scope in stream.needs if scope.kind == "distinct"]
    hashed = [name for stream in streams for name in stream.source.key]
    columns = columns | _hashes(rows, [*hashed, *(str(scope.of) for scope in distinct)])
    columns[TIME] = _micros(names.TIME)
    for feature in features:
        if STATISTICS[feature.statistic].reads_values:
            name = feature.of or names.AMOUNT
            columns[value_column(name)] = f"coalesce(double({quoted(name)}), double('NaN'))"
        if feature.condition:  # The line break ends any comment.
            columns[condition_column(feature.condition)] = f"coalesce({feature.condition}\n, false)"
    if not distinct:
        return _select(rows, columns)
    columns["_spread"] = f"xxhash64({names.TIME}, monotonically_increasing_id())"
    recurrences = {recurrence_column(scope): _recurrence(scope) for scope in distinct}
    kept = {name: quoted(name) for name in columns if name != "_spread"}
    return _select(_select(rows, columns), kept | recurrences)


def _recurrence(scope: Scope) -> str:
    """The columns are sorted, so cards on a device and devices of a card share one shuffle."""
    hashes = [quoted(hash_column(name)) for name in sorted({*scope.source.key, str(scope.of)})]
    condition = scope.source.condition
    counts = [f"{name} != 0" for name in hashes]
    counts += [condition_column(condition)] if condition else []
    alike = f"IF({' AND '.join(counts)}, xxhash64({', '.join(hashes)}), _spread)"
    following = f"lead({TIME}, 1, {NEVER}) OVER (PARTITION BY {alike} ORDER BY {TIME})"
    return f"IF({' AND '.join(counts)}, {following} - {TIME}, 0)"


def _hashes(rows: DataFrame, columns: Iterable[str]) -> dict[str, str]:
    """Of the text, which is the same whatever type a file stores a number in."""
    hashes = {}
    for name in dict.fromkeys(columns):
        stored, text = rows.schema[name].dataType, quoted(name)
        if stored.simpleString() != "string":
            text = sql.as_text(text, stored)
        # The hash of null is the seed.
        hashes[hash_column(name)] = f"xxhash64({text}) ^ 42"
    return hashes


def _micros(name: str) -> str:
    return f"coalesce(unix_micros({name}), {NEVER})"


def _select(rows: DataFrame, columns: dict[str, str]) -> DataFrame:
    return rows.selectExpr(*(f"{value} AS {quoted(name)}" for name, value in columns.items()))
