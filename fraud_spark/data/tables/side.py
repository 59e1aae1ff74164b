"""One side table, read by its own settings and its own schema."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnType
from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.config.tables import TableConfig
from fraud_spark.data import rejects
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.column_parser import ColumnParser, instant, is_parsed
from fraud_spark.data.parsing.na_values import with_na_values
from fraud_spark.data.parsing.row_parser import RowParser, with_filter
from fraud_spark.data.parsing.sample import Sample, take_sample, with_rare_values
from fraud_spark.data.rejects import REASON
from fraud_spark.data.schema.column_types import infer_type
from fraud_spark.data.schema.exclusions import find_sensitive
from fraud_spark.data.schema.infer import infer_time_type
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.reader import open_source
from fraud_spark.data.sources.scan import Scan
from fraud_spark.errors import BadInput, did_you_mean, naming
from fraud_spark.inference.bundle.input_schema import TableSchema

UNREADABLE = "_unreadable"
"""Why one of the row's values was taken as missing, or null."""

_TYPED_KEYS = ("time", "boolean")
"""Each format spells these in its own way. Any other key is compared as text."""


@dataclass(frozen=True)
class SideTable:
    """Its columns go by their own cleaned names here, without the table's."""

    name: str
    source: TableConfig
    scan: Scan
    sample: Sample
    schema: TableSchema
    span: Span

    @classmethod
    def open(
        cls, spark: SparkSession, config: Config, name: str, saved: TableSchema | None, span: Span
    ) -> "SideTable":
        """By the schema of training or, with none, by one inferred from a sample.

        The input's columns in an inferred key are still spelled as the config has them.
        """
        source = config.tables.get(name)
        if source is None:
            raise BadInput(
                f'The model reads the table "{name}", but the config has none of that name under '
                "`tables`. Add it, or train again."
            )
        if saved:
            source = source.model_copy(update={"missing": [*saved.missing, *source.missing]})
        with _own_settings(name):
            scan = open_source(spark, source, None).matched(saved.kinds if saved else (), {})
            if source.date_partition:
                scan.require(f"tables.{name}.date_partition", source.date_partition)
            if saved is None:
                scan.check_missing(source.missing)
                return cls._inferred(name, source, scan, config, span)
            scan = scan.named_as(saved.original_names)
            scan = _prune(scan, source, saved, span, config.timezone)
            return cls._as_saved(name, source, scan, saved, span)

    @classmethod
    def _inferred(
        cls, name: str, source: TableConfig, scan: Scan, config: Config, span: Span
    ) -> "SideTable":
        key = {n: scan.require(f"tables.{name}.key", own) for n, own in source.key.items()}
        time = scan.require(f"tables.{name}.time", source.time) if source.time else None
        if time in key.values():
            raise BadInput(
                f'tables.{name} has "{source.time}" as its `time` and in its `key`. Keep it in '
                "`key` to match equal times only, or as `time` to match the latest so far."
            )
        columns, unit = list(scan.original_names), source.time_unit or config.columns.time_unit
        sample = take_sample(scan, columns, source.missing)
        sample = with_rare_values(sample, scan, columns, source.missing)
        kinds = {column: infer_type(column, scan.types[column], sample) for column in columns}
        kinds |= {own: "text" for own in key.values() if kinds[own] not in _TYPED_KEYS}
        if time:
            kinds[time] = infer_time_type(scan, sample, time, source, unit)
        undated = [column for column in columns if kinds[column] != "time"]
        schema = TableSchema(
            key=key,
            delay=source.delay,
            events=source.events,
            kinds=kinds,
            time=time,
            time_unit=unit if time and kinds[time] == "number" else None,
            missing=source.missing,
            sensitive=find_sensitive(undated, scan.original_names, sample.values),
            partial_columns=list(scan.partial_columns),
            original_names=scan.original_names,
        )
        return cls(name, source, scan, sample, schema, span).typed({}, ())

    @classmethod
    def _as_saved(
        cls, name: str, source: TableConfig, scan: Scan, saved: TableSchema, span: Span
    ) -> "SideTable":
        """Only values that come as text are sampled, and columns that are new since training."""
        new = {n: original for n, original in scan.original_names.items() if n not in saved.kinds}
        sampled = [
            n for n in scan.original_names if n in new or is_parsed(saved.kinds[n], scan.types[n])
        ]
        sample = take_sample(scan, sampled, source.missing)
        update = {
            "kinds": saved.kinds | {n: infer_type(n, scan.types[n], sample) for n in new},
            "sensitive": saved.sensitive | find_sensitive(new, new, sample.values),
            "original_names": saved.original_names | new,
        }
        return cls(name, source, scan, sample, saved.model_copy(update=update), span)

    def typed(self, kinds: Mapping[str, ColumnType], entities: Collection[str]) -> "SideTable":
        """With these kinds in place of the inferred ones, and the formats that follow from them."""
        table = self.with_schema(kinds=self.schema.kinds | dict(kinds), entities=list(entities))
        words = with_na_values(table.schema, self.scan, self.sample)
        return table.with_schema(
            **words.model_dump(include={"na_levels", "na_values", "no_entity"}),
            decimal=table.parser.decimal,
            date_order=table.parser.date_order,
        )

    def with_schema(self, **changes: object) -> "SideTable":
        return replace(self, schema=self.schema.model_copy(update=changes))

    @cached_property
    def parser(self) -> ColumnParser:
        schema = self.schema
        formats = schema.decimal, schema.date_order
        return ColumnParser(self.scan, self.sample, self.source, schema.kinds, *formats, schema)

    @property
    def keys(self) -> list[str]:
        return list(self.schema.key.values())

    @property
    def columns(self) -> list[str]:
        """Those that the input's rows get."""
        schema, partition = self.schema, self.scan.find(self.source.date_partition)
        hidden = {*self.keys, partition} - {schema.time}
        return [
            name
            for name, original in schema.original_names.items()
            if name not in hidden and not (name == schema.time and schema.time_unit)
            if original != names.ID and not column_names.is_row_index(original)
        ]

    def parse(self, columns: Collection[str]) -> DataFrame:
        """Every row, with these columns, the keys, TIME, REASON and UNREADABLE."""
        schema, stored = self.schema, self.scan.original_names
        where, filtered_by = expressions.resolve_names(self.source.where or "", stored)
        roles = [*self.keys, *filter(None, [schema.time])]
        needed = list(dict.fromkeys([*roles, *columns, *filtered_by]))
        self._check_present(needed)
        with _own_settings(self.name):
            frame = with_filter(self.parser.parse(needed), where, f"tables.{self.name}.where")
        frame = frame.withColumn(names.TIME, self._time)
        if schema.time and self.span != (None, None):
            frame = frame.where(pruning.within(F.col(names.TIME), self.span) | F.isnull(names.TIME))
        checks = rejects.row_checks(RowParser(self.parser, schema), roles, filtered_by)
        faults = {REASON: F.coalesce(*checks), UNREADABLE: self.parser.unreadable(columns)}
        return frame.withColumns(faults)

    def rows(self, columns: Collection[str]) -> DataFrame:
        """Those of `parse` that can belong to a row of the input."""
        rows = self.parse(columns).where(F.col(REASON).isNull())
        # An aggregate may go by a part of the key.
        return rows if self.schema.events else rows.dropna(subset=self.keys)

    @property
    def _time(self) -> Column:
        if self.schema.time is None:
            return F.lit(None).cast("timestamp")
        return instant(F.col(self.schema.time), self.schema.time_unit)

    def _check_present(self, needed: Collection[str]) -> None:
        stored = self.scan.original_names
        if absent := [self.schema.original_name(name) for name in needed if name not in stored]:
            others = [original for name, original in stored.items() if name not in needed]
            hint = did_you_mean(absent[0], others) or " Add it, or train without it."
            raise BadInput(
                f'{self.scan.name}, the table "{self.name}", lacks "{absent[0]}", which the model '
                f"was trained with.{hint}"
            )


def _prune(scan: Scan, source: TableConfig, schema: TableSchema, span: Span, zone: str) -> Scan:
    if span == (None, None) or schema.time not in scan.original_names:
        return scan
    if partition := scan.find(source.date_partition):
        scan = scan.where(pruning.in_partitions(partition, span, zone))
    near = pruning.near(scan, str(schema.time), schema.time_unit, span)
    return scan.where(None if near is None else near | F.isnull(str(schema.time)))


@contextmanager
def _own_settings(name: str) -> Iterator[None]:
    """The readers' messages name the settings of `input`."""
    with (
        naming("`input.", f"`tables.{name}."),
        naming("`columns.time_unit`", f"`tables.{name}.time_unit`"),
    ):
        yield
