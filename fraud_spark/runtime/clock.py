"""Wall clocks and instants, by the time zone rules of the running Spark.

Spark dates every row. Python's rules can be newer or older than Java's, and a day that began at
another instant for each would take rows from its neighbour.
"""

import json
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from pyspark.sql import SparkSession

from fraud_spark.config.periods import (
    UNIT_SECONDS,
    Period,
    Span,
    TimeUnit,
    add_months,
    months,
    seconds,
)
from fraud_spark.errors import BadInput

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def to_micros(bound: date | float, timezone: str, unit: TimeUnit | None = None) -> int:
    """A bound as microseconds since the epoch. Dates and naive times are read in `timezone`."""
    if isinstance(bound, date):
        when = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
    elif unit is None:
        raise BadInput(f"{bound} is a number, but the time column holds dates. Give a date.")
    else:
        # Hours and days count on the wall clock; finer units are Unix time.
        origin = _EPOCH if unit in ("hour", "day") else _EPOCH.replace(tzinfo=UTC)
        when = origin + timedelta(seconds=bound * UNIT_SECONDS[unit])
    micros = (when.replace(tzinfo=None) - _EPOCH) // _MICROSECOND
    if (offset := when.utcoffset()) is not None:
        return micros - offset // _MICROSECOND
    return _convert("to_utc_timestamp", micros, timezone)


def to_datetime(micros: int, timezone: str) -> datetime:
    """The time on the wall clock."""
    return _EPOCH + _convert("from_utc_timestamp", micros, timezone) * _MICROSECOND


def to_days(micros: Sequence[int], timezone: str) -> list[int]:
    """Counted from 1970-01-01 on the wall clock. However many they are, it takes one query."""
    if timezone != "UTC" and micros:
        query = "SELECT transform(from_json(:micros, 'array<long>'), "
        query += "at -> unix_micros(from_utc_timestamp(timestamp_micros(at), :zone)))"
        given = {"micros": json.dumps(list(micros)), "zone": timezone}
        micros = SparkSession.active().sql(query, given).collect()[0][0]
    return [at // (timedelta(days=1) // _MICROSECOND) for at in micros]


def to_span(period: Period, timezone: str, unit: TimeUnit | None = None) -> Span:
    start, until = (
        None if bound is None else to_micros(bound, timezone, unit)
        for bound in (period.start, period.until)
    )
    if start is not None and until is not None and start >= until:
        raise BadInput(
            f"The range from {period.start} until {period.until} is empty: `until` is excluded, "
            "so it must come after `from`."
        )
    return start, until


def today(timezone: str) -> date:
    return to_datetime(to_micros(datetime.now(UTC), timezone), timezone).date()


def shift_time(micros: int, duration: str, timezone: str, times: int = 1) -> int:
    """That much later or, `times` being -1, earlier. Months are those of the calendar."""
    if count := months(duration):
        return to_micros(add_months(to_datetime(micros, timezone), times * count), timezone)
    return micros + times * seconds(duration) * 1_000_000


@lru_cache(maxsize=1024)
def _convert(function: str, micros: int, timezone: str) -> int:
    if timezone == "UTC":
        return micros
    query = f"SELECT unix_micros({function}(timestamp_micros(micros), :zone)) "
    query += f"FROM VALUES ({micros}L) AS given(micros)"
    return int(SparkSession.active().sql(query, {"zone": timezone}).collect()[0][0])
