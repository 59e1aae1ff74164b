"""Wall clocks and instants, by the time zone rules of the running Spark.

Spark dates every row. Python's rules can be newer or older than Java's, and a day that began at
another instant for each would take rows from its neighbour.
"""

from datetime import datetime, timedelta
from functools import lru_cache

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def to_instant(wall_clock: datetime, timezone: str) -> int:
    """Microseconds since the epoch. A time that has an offset keeps it."""
    micros = (wall_clock.replace(tzinfo=None) - _EPOCH) // _MICROSECOND
    if (offset := wall_clock.utcoffset()) is not None:
        return micros - offset // _MICROSECOND
    return _converted("to_utc_timestamp", micros, timezone)


def to_wall_clock(micros: int, timezone: str) -> datetime:
    return _EPOCH + _converted("from_utc_timestamp", micros, timezone) * _MICROSECOND


@lru_cache(maxsize=1024)
def _converted(function: str, micros: int, timezone: str) -> int:
    if timezone == "UTC":
        return micros
    from pyspark.sql import SparkSession  # A config is checked before Spark starts.

    query = f"SELECT unix_micros({function}(timestamp_micros(micros), :zone)) "
    query += f"FROM VALUES ({micros}L) AS given(micros)"
    return int(SparkSession.active().sql(query, {"zone": timezone}).collect()[0][0])
