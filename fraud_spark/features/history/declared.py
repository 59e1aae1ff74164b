"""The features that `history.aggregates` declares, checked against the tables' columns."""

from collections.abc import Collection

from fraud_spark.config import column_names
from fraud_spark.config.history import AggregateConfig, HistoryConfig
from fraud_spark.config.periods import seconds
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.schema.aggregates import condition_name
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.history_plan import HistoryFeature
from fraud_spark.inference.bundle.input_schema import InputSchema, TableSchema

_OF_ANY_TYPE = ("count", "time_since", "distinct")


def declared_features(
    settings: HistoryConfig, schema: InputSchema, numeric: Collection[str]
) -> list[HistoryFeature]:
    """`numeric` are the input's columns that hold numbers."""
    features: dict[str, HistoryFeature] = {}
    for written, aggregate in settings.aggregates.items():
        name, setting = column_names.normalize(written), f"history.aggregates.{written}"
        if not name or name in features or schema.find(name):
            raise BadInput(f"{setting} needs a name that no column or other aggregate has.")
        aggregate = aggregate.model_copy(
            update={"window": aggregate.window or settings.windows[-1]}
        )
        features[name] = _feature(name, aggregate, schema, numeric, setting)
    return list(features.values())


def _feature(
    name: str,
    aggregate: AggregateConfig,
    schema: InputSchema,
    numeric: Collection[str],
    setting: str,
) -> HistoryFeature:
    inputs = {column: schema.original_name(column) for column in schema.inputs}
    by = tuple(_find(column, inputs, f"{setting}.by") for column in aggregate.by)
    table = _events_table(aggregate, by, schema, setting) if aggregate.table else None
    readable = {n: table.original_name(n) for n in (*table.kinds, *table.key)} if table else inputs
    if table:
        numeric = [column for column, kind in table.kinds.items() if kind in ("number", "boolean")]
    conditions, where = [], [*filter(None, [aggregate.where])]
    if aggregate.where and table:
        expressions.check_deterministic(aggregate.where, readable, f"{setting}.where")
        conditions.append(f"({expressions.resolve_names(aggregate.where, readable)[0]}\n)")
    elif aggregate.where:
        conditions.append(f"{quoted(condition_name(name))} = 1")
    of = aggregate.of and _find(aggregate.of, readable, f"{setting}.of")
    if of and aggregate.agg not in _OF_ANY_TYPE:
        _check_number(aggregate, of, numeric, table or schema, setting)
    elif of and aggregate.agg != "distinct":
        is_a_number = f" AND NOT isnan(double({quoted(of)}))" * (of in numeric)
        conditions.append(f"{quoted(of)} IS NOT NULL{is_a_number}")
        where.append(f"{aggregate.of} is present")
    return HistoryFeature(
        alias=name,
        entities=by,
        statistic="days_since_last" if aggregate.agg == "time_since" else aggregate.agg,
        window=aggregate.window,
        of=of,
        n=aggregate.n,
        matches=tuple(
            _find(column, readable, f"{setting}.matches") for column in aggregate.matches
        ),
        table=aggregate.table,
        delay=table.delay if table else None,
        condition=" AND ".join(conditions) or None,
        where=" and ".join(where) or None,
        wording=aggregate.phrase,
    )


def _events_table(
    aggregate: AggregateConfig, by: tuple[str, ...], schema: InputSchema, setting: str
) -> TableSchema:
    events = {name: table for name, table in schema.tables.items() if table.events}
    if (table := events.get(str(aggregate.table))) is None:
        raise BadInput(
            f'{setting}.from is "{aggregate.table}", but `tables` has none of that name with '
            f"`events: true`.{did_you_mean(str(aggregate.table), events)}"
        )
    if not aggregate.matches and (others := [name for name in by if name not in table.key]):
        raise BadInput(
            f'{setting}.by has "{schema.original_name(others[0])}", which is not in the `key` of '
            f"tables.{aggregate.table}. Add it there, or name the table's column in `matches`."
        )
    if table.delay and seconds(table.delay) >= seconds(str(aggregate.window)):
        raise BadInput(
            f"{setting} would always be empty: its window is {aggregate.window}, and the events "
            f"of tables.{aggregate.table} arrive after {table.delay}. Give a longer window."
        )
    return table


def _check_number(
    aggregate: AggregateConfig, of: str, numeric: Collection[str], schema: InputSchema, setting: str
) -> None:
    if contents := schema.sensitive.get(of):
        raise BadInput(
            f'{setting}.of is "{aggregate.of}", which holds {contents}, and those are never '
            "written out. Count them with `agg: distinct`."
        )
    if of not in numeric:
        raise BadInput(
            f'{setting}.of is "{aggregate.of}", which holds no numbers, as `agg: {aggregate.agg}` '
            "needs. Use `agg: distinct`, or `count` with a `where`."
        )


def _find(name: str, columns: Collection[str], setting: str) -> str:
    if (match := column_names.find(name, columns)) is None:
        raise BadInput(
            f'{setting} is "{name}", but its table has no such column.{did_you_mean(name, columns)}'
        )
    return match
