"""What Spark hands the engine of each row: hashes, numbers and flags, none of them null."""

from collections.abc import Iterable

from pyspark.sql import DataFrame

from fraud_spark import names
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.features.history.scopes import (
    FRAUD_AT,
    GOOD_AT,
    NEVER,
    ROW,
    TIME,
    WANTED,
    Scope,
    Source,
    condition_column,
    hash_column,
    recurrence_column,
    value_column,
)
from fraud_spark.features.history.statistics import STATISTICS
from fraud_spark.inference.bundle.history_plan import HistoryPlan


def row_hash(rows: DataFrame) -> str:
    return f"xxhash64({names.ID_KEY if names.ID_KEY in rows.columns else names.ID})"


def key_hashes(rows: DataFrame, plan: HistoryPlan) -> dict[str, str]:
    return _hashes(rows, plan, (name for f in plan.entity_features for name in f.entities))


def of_wanted(rows: DataFrame, plan: HistoryPlan) -> DataFrame:
    return _select(rows, {ROW: row_hash(rows), TIME: _micros(names.TIME)} | key_hashes(rows, plan))


def of_input(rows: DataFrame, wanted: str, plan: HistoryPlan, all_ids: bool) -> DataFrame:
    row = row_hash(rows)
    columns = {ROW: row if all_ids else f"IF({wanted}, {row}, 0)", WANTED: wanted}
    for name, label_time in ((FRAUD_AT, names.FRAUD_AT), (GOOD_AT, names.GOOD_AT)):
        columns[name] = _micros(label_time) if label_time in rows.columns else str(NEVER)
    return _of_streams(rows, None, plan, columns | key_hashes(rows, plan))


def of_events(rows: DataFrame, table: str, plan: HistoryPlan) -> DataFrame:
    return _of_streams(rows, table, plan, {})


def _of_streams(
    rows: DataFrame, table: str | None, plan: HistoryPlan, columns: dict[str, str]
) -> DataFrame:
    features = [feature for feature in plan.entity_features if feature.table == table]
    distinct = [
        Scope(Source.of(f), "distinct", 0, f.of) for f in features if f.statistic == "distinct"
    ]
    keys = [name for feature in features for name in Source.of(feature).key]
    columns = columns | _hashes(rows, plan, [*keys, *(str(scope.of) for scope in distinct)])
    columns[TIME] = _micros(names.TIME)
    for feature in features:
        if STATISTICS[feature.statistic].reads_values:
            name = feature.of or names.AMOUNT
            columns[value_column(name)] = f"coalesce(double({quoted(name)}), double('NaN'))"
        if feature.condition:
            columns[condition_column(feature.condition)] = f"coalesce({feature.condition}, false)"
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


def _hashes(rows: DataFrame, plan: HistoryPlan, columns: Iterable[str]) -> dict[str, str]:
    """Of the text, which is the same whatever type a file stores a number in."""
    declared = {name for f in plan.declared for name in (*f.entities, *f.matches, f.of)}
    hashes = {}
    for name in dict.fromkeys(columns):
        stored, text = rows.schema[name].dataType, quoted(name)
        if stored.simpleString() != "string":
            text = sql.as_text(text, stored)
        elif name in declared:
            text = sql.entity(text, plan.no_entity)
        # The hash of null is the seed.
        hashes[hash_column(name)] = f"xxhash64({text}) ^ 42"
    return hashes


def _micros(name: str) -> str:
    return f"coalesce(unix_micros({name}), {NEVER})"


def _select(rows: DataFrame, columns: dict[str, str]) -> DataFrame:
    return rows.selectExpr(*(f"{value} AS {quoted(name)}" for name, value in columns.items()))
