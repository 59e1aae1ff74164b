"""Makes the side tables' columns part of the input's schema, so that all else treats them alike."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnsConfig
from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.schema.sensitive import is_protected
from fraud_spark.data.sources.scan import Scan
from fraud_spark.data.tables.checks import closing_columns
from fraud_spark.data.tables.parser import lineage
from fraud_spark.data.tables.side import SideTable
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema, side_column

SideTables = dict[str, SideTable]

CLOSES_VERSION = "written when its version is replaced, so not known in time"


def open_tables(
    spark: SparkSession, config: Config, wanted: Iterable[str], schema: InputSchema, span: Span
) -> SideTables:
    """For the input's rows of `span`. A version may have been in force for any length of time."""
    return {
        name: SideTable.open(spark, config, name, schema.tables.get(name), (None, span[1]))
        for name in wanted
    }


def joined_tables(config: Config) -> list[str]:
    return [name for name, table in config.tables.items() if not table.events]


def needed_tables(
    config: Config, schema: InputSchema, columns: Iterable[str | None], texts: Iterable[str]
) -> list[str]:
    """Those behind the model's columns, and those that names or SQL of the config may refer to."""
    needed = [schema.table_of(name) for name in lineage(columns, schema)]
    text = " ".join(texts).lower()
    events = [name for name, table in schema.tables.items() if table.events]
    joinable = [name for name in joined_tables(config) if name not in events]
    while named := [
        name for name in joinable if side_column(name, "") in text if name not in needed
    ]:
        needed += named
        saved = [key for name in named if name in schema.tables for key in schema.tables[name].key]
        needed += map(schema.table_of, lineage(saved, schema))
        text = " ".join(key for name in named for key in config.tables[name].key).lower()
    return list(dict.fromkeys(filter(None, needed)))


def stale_columns(scan: Scan, config: Config) -> set[str]:
    """`clean` holds side columns as they were then, so they are joined again."""
    prefixes = tuple(side_column(name, "") for name in joined_tables(config))
    return {name for name, stored in scan.original_names.items() if stored.startswith(prefixes)}


def beside(scan: Scan, sample: Sample, tables: SideTables) -> tuple[Scan, Sample]:
    """For inference alone: the side columns as empty ones of the input, with their own samples."""
    if not tables:
        return scan, sample
    columns = _side_columns(tables)
    empty = {name: F.lit(None).cast(t.scan.types[own]) for name, (t, own) in columns.items()}
    values = {name: table.sample.values[own] for name, (table, own) in columns.items()}
    original_names = scan.original_names | _original_names(tables)
    return (
        replace(scan, frame=scan.frame.withColumns(empty), original_names=original_names),
        replace(sample, values=sample.values | values),
    )


def for_inference(config: Config, tables: SideTables) -> Config:
    """A profile lists the input's features only, and an events table's types are its own."""
    columns, events = config.columns, config.tables.keys() - tables.keys()
    types = {n: kind for n, kind in columns.types.items() if n.partition("__")[0] not in events}
    times = {side_column(n, t.schema.time) for n, t in tables.items() if t.schema.time}
    types |= {name: "time" for name in _side_columns(tables) if name in times}
    allowed = _side_columns(tables) if config.input.profile else ()
    update = {"types": types, "allow": [*columns.allow, *allowed]}
    return config.model_copy(update={"columns": columns.model_copy(update=update)})


def as_inferred(
    schema: InputSchema, tables: SideTables, scan: Scan, columns: ColumnsConfig
) -> tuple[InputSchema, SideTables]:
    """The tables as the schema of `beside` has typed them, and that schema with their own."""
    if not tables:
        return schema, tables
    typed = {}
    for name, table in tables.items():
        own = {side_column(name, column): column for column in table.columns}
        kinds = {column: schema.kinds[joined] for joined, column in own.items()}
        table = table.with_schema(nested={own[n]: t for n, t in schema.nested.items() if n in own})
        typed[name] = table.typed(kinds, [own[n] for n in schema.entity_columns if n in own])
    schema, tables = with_tables(schema, typed, scan)
    _check_roles(schema, columns)
    # Made ids must tell apart two rows that differ only in their key.
    keys = lineage([key for table in tables.values() for key in table.schema.key], schema)
    identity = [
        n for n in scan.original_names if n in schema.identity or n in keys.keys() - {schema.id}
    ]
    schema = schema.model_copy(update={"identity": identity})
    return _without_closing_columns(schema, tables, columns), tables


def with_tables(
    schema: InputSchema, tables: SideTables, scan: Scan
) -> tuple[InputSchema, SideTables]:
    """With the columns that the schema does not have yet, and each new table's key resolved."""
    if not tables:
        return schema, tables
    columns = _side_columns(tables)
    original_names = schema.original_names | _original_names(tables)
    tables = {
        name: table if name in schema.tables else keyed(table, schema, scan, original_names)
        for name, table in tables.items()
    }
    contents = {n: table.schema.sensitive.get(own) for n, (table, own) in columns.items()}
    update = {
        "kinds": schema.kinds | {n: table.schema.kinds[own] for n, (table, own) in columns.items()},
        "original_names": original_names,
        "sensitive": schema.sensitive | {name: what for name, what in contents.items() if what},
        "tables": schema.tables | {name: table.schema for name, table in tables.items()},
    }
    return schema.model_copy(update=update), tables


def keyed(table: SideTable, schema: InputSchema, scan: Scan, known: Collection[str]) -> SideTable:
    """With the input's side of its key under cleaned names."""
    setting = f"tables.{table.name}"
    if table.schema.time and not schema.time:
        raise BadInput(f"{setting}.time needs columns.time, the time of each row of the input.")
    key = {scan.require(f"{setting}.key", n, known): own for n, own in table.schema.key.items()}
    if outcome := next((n for n in key if n in (schema.label, schema.outcome_time)), None):
        raise BadInput(
            f'{setting}.key has "{schema.original_name(outcome)}", which tells the outcome. A '
            "key may only use what is known when the row is scored."
        )
    return table.with_schema(key=key)


def _check_roles(schema: InputSchema, columns: ColumnsConfig) -> None:
    for role in ("id", "time", "label", "outcome_time"):
        if (name := getattr(schema, role)) and lineage([name], schema)[name]:
            hint = " For a table of outcomes, use `labels`." * (role in ("label", "outcome_time"))
            raise BadInput(
                f'columns.{role} is "{schema.original_name(name)}", which comes from a side '
                f"table. Name a column of the input.{hint}"
            )
    allowed = set(map(schema.find, columns.allow))
    for name, table in schema.tables.items():
        for key in map(schema.original_name, sorted(table.key.keys() - allowed)):
            if is_protected(key):
                raise BadInput(
                    f'tables.{name}.key has "{key}", so its columns would let the model use a '
                    "protected attribute. Remove it, or list it in columns.allow."
                )


def _without_closing_columns(
    schema: InputSchema, tables: SideTables, columns: ColumnsConfig
) -> InputSchema:
    allowed = {column_names.find(name, schema.kinds) for name in columns.allow}
    candidates = {*schema.numbers, *schema.categories, *schema.left_out} - allowed
    closing = []
    for name, table in tables.items():
        own = [n for n in table.columns if side_column(name, n) in candidates]
        found = closing_columns(table, [n for n in own if n != table.schema.time])
        closing += [side_column(name, column) for column in found]
    update = {
        "numbers": [name for name in schema.numbers if name not in closing],
        "categories": [name for name in schema.categories if name not in closing],
        "left_out": schema.left_out | dict.fromkeys(closing, CLOSES_VERSION),
    }
    return schema.model_copy(update=update)


def _side_columns(tables: Mapping[str, SideTable]) -> dict[str, tuple[SideTable, str]]:
    """Each with its table, and its name there."""
    return {side_column(n, own): (t, own) for n, t in tables.items() for own in t.columns}


def _original_names(tables: SideTables) -> dict[str, str]:
    return {
        name: side_column(table.name, table.schema.original_name(own))
        for name, (table, own) in _side_columns(tables).items()
    }
