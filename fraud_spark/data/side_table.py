"""Reads a few named columns of a side table, such as chargebacks or someone else's scores."""

from collections.abc import Mapping
from typing import Literal

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config.input import ColumnType, LabelValues, SourceConfig
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data import ids
from fraud_spark.data.labels.values import (
    YES_NO,
    distinct_labels,
    infer_mapping,
    label,
    not_a_label,
)
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.column_parser import RECORD, ColumnParser, instant, is_parsed
from fraud_spark.data.parsing.row_parser import PASSES_WHERE, with_filter
from fraud_spark.data.parsing.sample import take_sample
from fraud_spark.data.schema.column_types import infer_type
from fraud_spark.data.schema.infer import infer_time_type
from fraud_spark.data.schema.sensitive import redacted
from fraud_spark.data.sources.reader import open_source
from fraud_spark.data.sources.scan import BROKEN, BROKEN_REASON, SKIPPED, Scan, reading
from fraud_spark.errors import BadInput

Wanted = Literal["text", "number", "time", "label"]


def read_columns(
    spark: SparkSession,
    source: SourceConfig,
    kinds: Mapping[str, Wanted],
    *,
    time_unit: TimeUnit | None = None,
    positive: LabelValues = None,
    negative: LabelValues = None,
    origin: DataFrame | None = None,
) -> DataFrame:
    """The columns in the order given, named c0, c1, ... A value that cannot be read is an error."""
    scan = open_source(spark, source, origin)
    wanted = [(scan.require(f"The {kind} column", name), kind) for name, kind in kinds.items()]
    where, filtered_by = expressions.resolve_names(source.where or "", scan.original_names)
    parser = _parser(scan, source, dict(wanted), filtered_by, time_unit)
    rows = with_filter(parser.parse(parser.kinds, recorded=list(parser.kinds)), where, "`where`")
    rows = rows.where(~F.col(SKIPPED) & (F.col(PASSES_WHERE) | F.col(BROKEN)))
    with reading(scan.name):
        _check_readable(rows, parser, [name for name, kind in wanted if kind == "text"])
        values = [_value(rows, parser, *column, time_unit, positive, negative) for column in wanted]
    return rows.select(*(value.alias(f"c{at}") for at, value in enumerate(values)))


def _parser(
    scan: Scan,
    source: SourceConfig,
    wanted: dict[str, Wanted],
    filtered_by: list[str],
    unit: TimeUnit | None,
) -> ColumnParser:
    kinds: dict[str, ColumnType] = {n: "text" if k == "label" else k for n, k in wanted.items()}
    parsed = [name for name, kind in kinds.items() if is_parsed(kind, scan.types[name])]
    others = [name for name in filtered_by if name not in kinds]
    sample = take_sample(scan, [*parsed, *others], source.missing)
    for name in parsed:
        if kinds[name] == "time":
            kinds[name] = infer_time_type(scan, sample, name, source, unit)
    kinds |= {name: infer_type(name, scan.types[name], sample) for name in others}
    return ColumnParser(scan, sample, source, kinds)


def _check_readable(rows: DataFrame, parser: ColumnParser, keys: list[str]) -> None:
    scan = parser.scan
    rounded = ids.rounding_checks({name: scan.types[name] for name in keys})
    parses = any(is_parsed(kind, scan.types[name]) for name, kind in parser.kinds.items())
    if not (scan.delimiter or rounded or parses):
        return
    broken = F.when(F.col(BROKEN), BROKEN_REASON)
    fault = F.coalesce(broken, parser.unreadable(parser.kinds), *rounded).alias("fault")
    faults = rows.select(fault, RECORD).dropna(subset="fault")
    for reason, record in faults.select("fault", F.to_json(RECORD)).take(1):
        if reason in keys:
            raise ids.digits_are_lost(scan.original_names[reason], scan.name)
        raise BadInput(
            f"In {scan.name}, {reason}: {redacted(record):.300}. Correct or remove that row."
        )


def _value(
    rows: DataFrame,
    parser: ColumnParser,
    name: str,
    kind: Wanted,
    unit: TimeUnit | None,
    positive: LabelValues,
    negative: LabelValues,
) -> Column:
    column = F.col(name)
    if kind == "label":
        values, original = distinct_labels(rows, column), parser.scan.original_names[name]
        mapping = YES_NO
        if positive is not None:
            mapping = infer_mapping(positive, negative, values, original)
        if negative is None and not set(values) <= {*mapping.bad, *mapping.good}:
            raise not_a_label(original, values)
        return label(column, mapping)
    if kind == "time":
        return instant(column, unit if parser.kinds[name] == "number" else None)
    return column.cast("double") if kind == "number" else column
