"""Lengths and ranges of time, as a config spells them."""

import re
from calendar import monthrange
from datetime import date, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator

from fraud_spark.config.base import Settings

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
_Day = TypeVar("_Day", bound=date)


def _parts(duration: object) -> tuple[int, str]:
    match = re.fullmatch(r"(\d{1,6}) ?([a-z]+)", str(duration).strip())
    if not match or match[2] not in _SECONDS | _MONTHS:
        raise ValueError(
            f'"{duration}" is not a duration. Write a whole number and one of s, min, h, d, w, '
            "m (months) or y, as in 7d."
        )
    return int(match[1]), match[2]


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


def longest_seconds(duration: str) -> int:
    """The most that it can last, where months are those of the calendar."""
    if not (count := months(duration)):
        return seconds(duration)
    starts = (date(2000 + month // 12, month % 12 + 1, 1) for month in range(48))
    years, rest = divmod(count, 48)
    days = 1461 * years + max((add_months(start, rest) - start).days for start in starts)
    return days * _SECONDS["d"] + _SECONDS["h"]  # The clocks may go back.


def add_months(start: _Day, count: int) -> _Day:
    year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
    return start.replace(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))


Span = tuple[int | None, int | None]
"""Microseconds since the epoch: the first included, the second excluded, None for open."""


class Period(Settings):
    """Includes `from` and excludes `until`. Either end may be open."""

    start: Bound = Field(None, alias="from")
    until: Bound = None
