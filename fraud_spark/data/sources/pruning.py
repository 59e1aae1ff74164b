"""Conditions that keep a span of time, written so that Spark can skip files and folders."""

from math import ceil, floor

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark.config.periods import UNIT_SECONDS, Span, TimeUnit
from fraud_spark.data.sources.scan import Scan
from fraud_spark.runtime.clock import to_datetime

_HOUR = 3_600_000_000
_WHOLE_DATE = r"^(\d{4})(?:-?(\d\d)(?:-?(\d\d)(?:[ T].*)?)?)?$"


def within(time: Column, span: Span) -> Column:
    start, until = span
    after = F.lit(True) if start is None else time >= _instant(start)
    return after if until is None else after & (time < _instant(until))


def near(scan: Scan, name: str, unit: TimeUnit | None, span: Span) -> Column | None:
    """A little more than the span, as a comparison of the stored column with constants."""
    stored, column = scan.types[name], F.col(name)
    if isinstance(stored, T.TimestampType):
        return within(column, span)
    if isinstance(stored, T.DateType | T.TimestampNTZType):
        # The margin covers a change of the clocks.
        margin = 2 * _HOUR * isinstance(stored, T.TimestampNTZType)
        ends = [None if e is None else _instant(e).cast(stored) for e in _widened(span, margin)]
    elif unit and isinstance(stored, T.NumericType):
        step = UNIT_SECONDS[unit] * 1e6
        start, until = _widened(span, 15 * _HOUR if unit in ("hour", "day") else 1)
        ends = [
            None if start is None else F.lit(floor(start / step)),
            None if until is None else F.lit(ceil(until / step)),
        ]
    else:
        return None
    after = F.lit(True) if ends[0] is None else column >= ends[0]
    return after if ends[1] is None else after & (column <= ends[1])


def in_partitions(name: str, span: Span, timezone: str) -> Column:
    """For a column that holds the year, month or day of the event, by local or UTC dates."""
    text = F.col(name).cast("string")
    digits = F.regexp_replace(text, _WHOLE_DATE, "$1$2$3")

    def days(micros: int) -> list[str]:
        return sorted(f"{to_datetime(micros, zone):%Y%m%d}" for zone in (timezone, "UTC"))

    start, until = span
    inside = F.lit(True)
    if start is not None:
        inside &= digits >= F.left(F.lit(days(start)[0]), F.length(digits))
    if until is not None:
        inside &= digits <= F.left(F.lit(days(until - 1)[-1]), F.length(digits))
    return text.isNull() | ~text.rlike(_WHOLE_DATE) | inside


def _widened(span: Span, margin: int) -> Span:
    start, until = span
    return None if start is None else start - margin, None if until is None else until + margin


def _instant(micros: int) -> Column:
    return F.timestamp_micros(F.lit(micros))
