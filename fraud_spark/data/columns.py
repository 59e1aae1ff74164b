"""Reads a few named columns of a side table, such as chargebacks or someone else's scores."""

from collections.abc import Mapping
from typing import Literal

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config.periods import TimeUnit
from fraud_spark.config.table import Kind, LabelValues, Source
from fraud_spark.data import expressions, headers, ids, label_values
from fraud_spark.data.choosing import time_kind
from fraud_spark.data.kinds import choose_kind
from fraud_spark.data.parsing import RECORD, Parser, instant, is_parsed
from fraud_spark.data.sample import take_sample
from fraud_spark.data.scan import BROKEN, SKIPPED, Scan, reading
from fraud_spark.data.sensitive import redacted
from fraud_spark.data.sources import open_source
from fraud_spark.data.typed import PASSES_WHERE, with_wanted
from fraud_spark.errors import BadInput
from fraud_spark.session import job_settings

Wanted = Literal["text", "number", "time", "label"]
_KINDS: dict[Wanted, Kind] = {"text": "text", "number": "number", "time": "time", "label": "text"}


def read_columns(
    spark: SparkSession,
    source: Source,
    kinds: Mapping[str, Wanted],
    *,
    timezone: str,
    time_unit: TimeUnit | None = None,
    positive: LabelValues = None,
    negative: LabelValues = None,
    origin: DataFrame | None = None,
) -> DataFrame:
    """The columns in the order given, named c0, c1, ... A value that cannot be read is an error."""
    with job_settings(spark, timezone):
        scan = open_source(spark, source, origin)
        wanted = [(_found(scan, name, kind), kind) for name, kind in kinds.items()]
        where, filters = expressions.resolved(source.where or "", scan.spelt)
        parser = _parser(scan, source, dict(wanted), filters, time_unit)
        rows = with_wanted(
            parser.typed(parser.kinds, recorded=list(parser.kinds)), where or None, "`where`"
        )
        rows = rows.where(~F.col(SKIPPED) & (F.col(PASSES_WHERE) | F.col(BROKEN)))
        with reading(scan.name):
            _check_readable(rows, parser, [name for name, kind in wanted if kind == "text"])
            values = [
                _value(rows, parser, *column, time_unit, positive, negative) for column in wanted
            ]
        return rows.select(*(value.alias(f"c{at}") for at, value in enumerate(values)))


def _found(scan: Scan, name: str, kind: Wanted) -> str:
    if found := headers.find(name, scan.spelt):
        return found
    raise scan.lacks(f"The {kind} column", name)


def _parser(
    scan: Scan, source: Source, wanted: dict[str, Wanted], filters: list[str], unit: TimeUnit | None
) -> Parser:
    kinds = {name: _KINDS[kind] for name, kind in wanted.items()}
    parsed = [name for name, kind in kinds.items() if is_parsed(kind, scan.types[name])]
    others = [name for name in filters if name not in kinds]
    sample = take_sample(scan, [*parsed, *others], source.missing)
    for name in parsed:
        if kinds[name] == "time":
            kinds[name] = time_kind(scan, sample, name, source, unit)
    kinds |= {name: choose_kind(name, scan.types[name], sample) for name in others}
    return Parser(scan, sample, source, kinds)


def _check_readable(rows: DataFrame, parser: Parser, keys: list[str]) -> None:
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
            raise ids.digits_are_lost(scan.spelt[found], scan.name)
        raise BadInput(
            f"In {scan.name}, {found}: {redacted(record):.300}. Correct or remove that row."
        )


def _value(
    rows: DataFrame,
    parser: Parser,
    name: str,
    kind: Wanted,
    unit: TimeUnit | None,
    positive: LabelValues,
    negative: LabelValues,
) -> Column:
    column = F.col(name)
    if kind == "label":
        values, spelt = label_values.values_of(rows, column), parser.scan.spelt[name]
        words = label_values.YES_NO
        if positive is not None:
            words = label_values.words_for(positive, negative, values, spelt)
        if negative is None and not set(values) <= {*words.bad, *words.good}:
            raise label_values.not_a_label(spelt, values)
        return label_values.label(column, words)
    if kind == "time":
        return instant(column, unit if parser.kinds[name] == "number" else None)
    return column.cast("double") if kind == "number" else column
