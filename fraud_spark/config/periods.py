"""Lengths and ranges of time, as a config spells them."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PlainValidator

from fraud_spark.config.base import Settings
from fraud_spark.errors import BadInput

TimeUnit = Literal["millisecond", "second", "hour", "day"]
UNIT_SECONDS: dict[TimeUnit, float] = {
    "millisecond": 0.001,
    "second": 1,
    "hour": 3_600,
    "day": 86_400,
}
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_MONTHS = {"m": 1, "y": 12}
_MEAN_MONTH_SECONDS = 2_629_800
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _parts(duration: object) -> tuple[int, str]:
    found = re.fullmatch(r"(\d{1,6}) ?([a-z]+)", str(duration).strip())
    if not found or found[2] not in _SECONDS | _MONTHS:
        raise ValueError(
            f'"{duration}" is not a duration. Write a whole number and one of s, min, h, d, w, '
            "m (months) or y, as in 7d."
        )
    return int(found[1]), found[2]


Duration = Annotated[str, BeforeValidator(lambda given: "{}{}".format(*_parts(given)))]


def months(duration: str) -> int | None:
    """The length in calendar months, where it is given in months or years."""
    count, unit = _parts(duration)
    return count * _MONTHS[unit] if unit in _MONTHS else None


def seconds(duration: str) -> int:
    """The length in seconds, taking a month as a twelfth of 365.25 days."""
    count, unit = _parts(duration)
    return count * (_SECONDS.get(unit) or _MONTHS[unit] * _MEAN_MONTH_SECONDS)


def _bound(given: Any) -> date | float | None:
    if given is None or isinstance(given, date | int | float):
        return given
    try:
        return (date if len(str(given)) <= 10 else datetime).fromisoformat(str(given))
    except ValueError:
        raise ValueError(f'"{given}" is not a date. Write it as 2024-01-31.') from None


Bound = Annotated[Any, PlainValidator(_bound)]
"""A date, a date and time, or a value of a numeric time column."""


def micros(bound: date | float, timezone: str, unit: TimeUnit | None = None) -> int:
    """A bound as microseconds since the epoch. Dates and naive times are read in `timezone`."""
    if isinstance(bound, date):
        moment = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
    elif unit is None:
        raise BadInput(f"{bound} is a number, but the time column holds dates. Give a date.")
    else:
        # Hours and days count on the wall clock; finer units are Unix time.
        origin = _EPOCH.replace(tzinfo=None) if unit in ("hour", "day") else _EPOCH
        moment = origin + timedelta(seconds=bound * UNIT_SECONDS[unit])
    moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone))
    return (moment - _EPOCH) // timedelta(microseconds=1)


def moment(epoch_micros: int, timezone: str) -> datetime:
    """The inverse of `micros`."""
    return (_EPOCH + timedelta(microseconds=epoch_micros)).astimezone(ZoneInfo(timezone))


Span = tuple[int | None, int | None]
"""Microseconds since the epoch: the first included, the second excluded, None for open."""


class Period(Settings):
    """Includes `from` and excludes `until`. Either end may be open."""

    start: Bound = Field(None, alias="from")
    until: Bound = None

    def span(self, timezone: str, unit: TimeUnit | None = None) -> Span:
        start, until = (
            None if bound is None else micros(bound, timezone, unit)
            for bound in (self.start, self.until)
        )
        if start is not None and until is not None and start >= until:
            raise BadInput(
                f"The range from {self.start} until {self.until} is empty: `until` is excluded, "
                "so it must come after `from`."
            )
        return start, until
