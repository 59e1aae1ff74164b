"""Reads a few named columns of a side table, such as chargebacks or someone else's scores."""

from collections.abc import Mapping
from typing import Literal

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnType, LabelValues, SourceConfig
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data import ids
from fraud_spark.data.labels.values import YES_NO, label, not_a_label, values_of, words_for
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.column_parser import RECORD, ColumnParser, instant, is_parsed
from fraud_spark.data.parsing.row_parser import PASSES_WHERE, with_filter
from fraud_spark.data.parsing.sample import take_sample
from fraud_spark.data.schema.column_types import infer_type
from fraud_spark.data.schema.infer import infer_time_type
from fraud_spark.data.schema.sensitive import redacted
from fraud_spark.data.sources.reader import open_source
from fraud_spark.data.sources.scan import BROKEN, SKIPPED, Scan, reading
from fraud_spark.errors import BadInput

Wanted = Literal["text", "number", "time", "label"]
_KINDS: dict[Wanted, ColumnType] = {
    "text": "text",
    "number": "number",
    "time": "time",
    "label": "text",
}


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
    wanted = [(_found(scan, name, kind), kind) for name, kind in kinds.items()]
    where, filters = expressions.resolve_names(source.where or "", scan.original_names)
    parser = _parser(scan, source, dict(wanted), filters, time_unit)
    rows = with_filter(
        parser.typed(parser.kinds, recorded=list(parser.kinds)), where or None, "`where`"
    )
    rows = rows.where(~F.col(SKIPPED) & (F.col(PASSES_WHERE) | F.col(BROKEN)))
    with reading(scan.name):
        _check_readable(rows, parser, [name for name, kind in wanted if kind == "text"])
        values = [_value(rows, parser, *column, time_unit, positive, negative) for column in wanted]
    return rows.select(*(value.alias(f"c{at}") for at, value in enumerate(values)))


def _found(scan: Scan, name: str, kind: Wanted) -> str:
    if found := column_names.find(name, scan.original_names):
        return found
    raise scan.lacks(f"The {kind} column", name)


def _parser(
    scan: Scan,
    source: SourceConfig,
    wanted: dict[str, Wanted],
    filters: list[str],
    unit: TimeUnit | None,
) -> ColumnParser:
    kinds = {name: _KINDS[kind] for name, kind in wanted.items()}
    parsed = [name for name, kind in kinds.items() if is_parsed(kind, scan.types[name])]
    others = [name for name in filters if name not in kinds]
    sample = take_sample(scan, [*parsed, *others], source.missing)
    for name in parsed:
        if kinds[name] == "time":
            kinds[name] = infer_time_type(scan, sample, name, source, unit)
    kinds |= {name: infer_type(name, scan.types[name], sample) for name in others}
    return ColumnParser(scan, sample, source, kinds)


def _check_readable(rows: DataFrame, parser: ColumnParser, keys: list[str]) -> None:
    scan = parser.scan
    keys = [name for name in keys if ids.may_lose_digits(scan.types[name])]
    if not (
        scan.delimiter or keys or any(is_parsed(k, scan.types[n]) for n, k in parser.kinds.items())
    ):
        return
    broken = F.when(F.col(BROKEN), "the line has more or fewer fields than the header")
    rounded = (F.when(ids.lost_digits(F.col(name), scan.types[name]), name) for name in keys)
    fault = F.coalesce(broken, parser.unreadable(parser.kinds), *rounded).alias("fault")
    faults = rows.select(fault, RECORD).dropna(subset="fault")
    for found, record in faults.select("fault", F.to_json(RECORD)).take(1):
        if found in keys:
            raise ids.digits_are_lost(scan.original_names[found], scan.name)
        raise BadInput(
            f"In {scan.name}, {found}: {redacted(record):.300}. Correct or remove that row."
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
        values, original_names = values_of(rows, column), parser.scan.original_names[name]
        words = YES_NO
        if positive is not None:
            words = words_for(positive, negative, values, original_names)
        if negative is None and not set(values) <= {*words.bad, *words.good}:
            raise not_a_label(original_names, values)
        return label(column, words)
    if kind == "time":
        return instant(column, unit if parser.kinds[name] == "number" else None)
    return column.cast("double") if kind == "number" else column
