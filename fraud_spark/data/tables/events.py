"""Tables of events, which reach the input's rows only through `history.aggregates`."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.history import AggregateConfig
from fraud_spark.config.job import Config
from fraud_spark.data.parsing import expressions, sql
from fraud_spark.data.parsing.row_parser import with_filter
from fraud_spark.data.schema.sensitive import is_protected
from fraud_spark.data.tables.checks import check_table
from fraud_spark.data.tables.parser import JoiningParser
from fraud_spark.data.tables.schema import keyed
from fraud_spark.data.tables.side import SideTable
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.history_plan import HistoryFeature
from fraud_spark.inference.bundle.input_schema import side_column


def with_events_tables(parser: JoiningParser, config: Config) -> JoiningParser:
    """Infers their schemas. Their rows are read later, for the times that are then known."""
    spark, schemas = parser.scan.frame.sparkSession, {}
    for name in (name for name, table in config.tables.items() if table.events):
        aggregates = {n: a for n, a in config.history.aggregates.items() if a.table == name}
        if not aggregates:
            raise BadInput(
                f"tables.{name} holds events, which only aggregates can use, but none of "
                f"history.aggregates has `from: {name}`. Add one, or remove the table."
            )
        table = SideTable.open(spark, config, name, None, (None, None))
        table = keyed(_as_configured(table, config), parser.schema, parser.scan, parser.names)
        for alias, aggregate in aggregates.items():
            _check_not_protected(table, alias, aggregate, config.columns.allow)
        # Events with no time are in no span, so only here can their share be judged.
        check_table(table, (), config.gates)
        schemas[name] = table.schema
    return parser.with_schema(tables=parser.schema.tables | schemas)


def _as_configured(table: SideTable, config: Config) -> SideTable:
    prefix = side_column(table.name, "")
    kinds = {
        table.scan.require("An entry of columns.types", name.removeprefix(prefix)): kind
        for name, kind in config.columns.types.items()
        if name.startswith(prefix)
    }
    types = {name: stored for name, stored in table.scan.types.items() if name not in kinds}
    nested = {name: sql.ddl(kind) for name, kind in types.items() if isinstance(kind, sql.NESTED)}
    return table.with_schema(nested=nested).typed(kinds, ())


def _check_not_protected(
    table: SideTable, alias: str, aggregate: AggregateConfig, allowed: Sequence[str]
) -> None:
    scan, prefix = table.scan, side_column(table.name, "")
    reads = [*map(scan.find, [aggregate.of, *aggregate.matches])]
    reads += expressions.resolve_names(aggregate.where or "", scan.original_names)[1]
    let_in = {scan.find(name.removeprefix(prefix)) for name in allowed if name.startswith(prefix)}
    for name in filter(None, reads):
        if name not in let_in and is_protected(original := scan.original_names[name]):
            raise BadInput(
                f'history.aggregates.{alias} reads "{original}", which would let the model use a '
                f"protected attribute. Remove it, or list {prefix}{name} in columns.allow."
            )


def read_events(
    table: SideTable, features: Sequence[HistoryFeature], config: Config
) -> tuple[DataFrame, list[str]]:
    """TIME and the columns that these features read, with the input's names for the keys.

    Also what the user should be told.
    """
    schema, reads = table.schema, []
    for feature in features:
        tested = expressions.resolve_names(feature.condition or "", [*schema.kinds, *schema.key])[1]
        reads += [*feature.matches, *filter(None, [feature.of]), *tested]
    own = [name for name in dict.fromkeys(reads) if name not in schema.key]
    notes = check_table(table, own, config.gates)
    # The input's rows hold a boolean as a number.
    keys = [
        (F.col(key).cast("int") if schema.kinds[key] == "boolean" else F.col(key)).alias(name)
        for name, key in schema.key.items()
    ]
    rows = table.rows(own).select(names.TIME, *keys, *own)
    for feature in features:
        with_filter(rows, feature.condition or "", f"history.aggregates.{feature.name}.where")
    return rows, notes
