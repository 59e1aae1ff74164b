"""Reads the input together with its side tables' columns, and what is derived from those."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.periods import longest_seconds
from fraud_spark.data.parsing import expressions, sql
from fraud_spark.data.parsing.column_parser import STORED
from fraud_spark.data.parsing.row_parser import RowParser, dependencies
from fraud_spark.data.tables.joins import join_as_of, join_by_key
from fraud_spark.data.tables.side import SideTable
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema, side_column

_AT = "_joined_at"
_KEY_TYPES = {"time": "TIMESTAMP", "boolean": "BOOLEAN"}


def lineage(columns: Iterable[str | None], schema: InputSchema) -> dict[str, bool]:
    """These columns and all that they need, keys too, each after its own needs.

    The value says whether it takes a join to compute that column.
    """
    joined: dict[str, bool] = {}

    def visit(name: str, path: tuple[str, ...]) -> bool:
        if name in path:
            loop = " needs ".join(f'"{step}"' for step in (*path[path.index(name) :], name))
            raise BadInput(f"A table's key or time cannot come from that table, but {loop}.")
        if name not in joined:
            reads, table = [], schema.table_of(name)
            if table:
                time = schema.time if schema.tables[table].time else None
                reads = [*schema.tables[table].key, *filter(None, [time])]
            elif name in schema.derived and schema.tables:
                reads = dependencies([name], schema, schema.saved_profile)[1:]
            joined[name] = any([bool(table), *(visit(read, (*path, name)) for read in reads)])
        return joined[name]

    for column in filter(None, columns):
        visit(column, ())
    return joined


def key_sql(parser: RowParser, frame: DataFrame, name: str, kind: str) -> str:
    """One spelling for a key of the input, whatever its type: 42, 42.0 and "42" are one."""
    if kind in _KEY_TYPES:
        return f"try_cast({sql.quoted(name)} AS {_KEY_TYPES[kind]})"
    if STORED + name in frame.columns and name not in parser.profile.expressions:
        return sql.level(parser.columns.present(name, sql.quoted(STORED + name)))
    return sql.level(sql.as_text(sql.quoted(name), frame.schema[name].dataType))


@dataclass(frozen=True)
class JoiningParser(RowParser):
    tables: Mapping[str, SideTable] = field(default_factory=dict)
    """Those that this read may need."""

    @property
    def names(self) -> list[str]:
        joined = (side_column(n, own) for n, table in self.tables.items() for own in table.columns)
        return [*super().names, *joined]

    def parse(
        self,
        columns: Collection[str],
        default_time: int | None,
        raw: Collection[str] = (),
        recorded: Sequence[str] = (),
    ) -> DataFrame:
        return self.join(self.parse_input(columns, default_time, raw, recorded), columns)

    def parse_input(
        self,
        columns: Collection[str],
        default_time: int | None,
        raw: Collection[str] = (),
        recorded: Sequence[str] = (),
    ) -> DataFrame:
        """As `parse`, up to the first join."""
        own = [name for name, joined in lineage(columns, self.schema).items() if not joined]
        return super().parse(own, default_time, {*raw, *self.keys(columns)}, recorded)

    def join(self, frame: DataFrame, columns: Collection[str]) -> DataFrame:
        """Adds those of the columns that the result of `parse_input` still lacks."""
        schema, read = self.schema, self.side_columns(columns)
        for name, joined in lineage(columns, schema).items():
            if not joined or name in frame.columns:
                continue
            if table := schema.table_of(name):
                frame = self._join_table(frame, self.tables[table], read[table])
            else:
                setting = f"columns.derived.{name}"
                frame = expressions.with_expression(frame, name, schema.derived[name], setting)
        return frame

    def side_columns(self, columns: Iterable[str | None]) -> dict[str, list[str]]:
        """For each table that these need, its own names of the columns that they read."""
        read: dict[str, list[str]] = {}
        for name in lineage(columns, self.schema):
            if table := self.schema.table_of(name):
                read.setdefault(table, []).append(name.removeprefix(side_column(table, "")))
        return read

    def keys(self, columns: Iterable[str | None]) -> list[str]:
        """Those of the input that it takes to join these."""
        return [key for name in self.side_columns(columns) for key in self.schema.tables[name].key]

    def _join_table(self, frame: DataFrame, table: SideTable, columns: list[str]) -> DataFrame:
        schema, keys = table.schema, [f"_key_{n}" for n in range(len(table.keys))]
        own = {key: F.col(name) for key, name in zip(keys, table.keys, strict=True)}
        own |= {side_column(table.name, name): F.col(name) for name in columns}
        own[names.MATCHED + table.name] = F.lit(True)
        added: dict[str, Column] = {
            key: F.expr(key_sql(self, frame, name, schema.kinds[other]))
            for key, (name, other) in zip(keys, schema.key.items(), strict=True)
        }
        if schema.time:
            delay = longest_seconds(schema.delay) * 1_000_000 if schema.delay else 0
            own[_AT] = F.unix_micros(names.TIME) + delay
            added[_AT] = F.unix_micros(self._instant(frame, self.schema.time))
        side = table.rows(columns).select(*(value.alias(name) for name, value in own.items()))
        rows = frame.withColumns(added)
        rows = join_as_of(rows, side, keys, _AT) if schema.time else join_by_key(rows, side, keys)
        return rows.drop(*added)
