"""Lengths and ranges of time, as a config spells them."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator

from fraud_spark.config.base import Settings
from fraud_spark.config.zones import to_instant, to_wall_clock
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
_Day = TypeVar("_Day", bound=date)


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


def longest_seconds(duration: str) -> int:
    """The most that it can last, where months are those of the calendar."""
    if not (count := months(duration)):
        return seconds(duration)
    starts = (date(2000 + month // 12, month % 12 + 1, 1) for month in range(48))
    years, rest = divmod(count, 48)
    days = 1461 * years + max((_months_on(start, rest) - start).days for start in starts)
    return days * _SECONDS["d"] + _SECONDS["h"]  # The clocks may go back.


def shifted(epoch_micros: int, duration: str, timezone: str, times: int = 1) -> int:
    """That much later or, `times` being -1, earlier. Months are those of the calendar."""
    if count := months(duration):
        return micros(_months_on(moment(epoch_micros, timezone), times * count), timezone)
    return epoch_micros + times * seconds(duration) * 1_000_000


def _months_on(start: _Day, count: int) -> _Day:
    year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
    return start.replace(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))


def micros(bound: date | float, timezone: str, unit: TimeUnit | None = None) -> int:
    """A bound as microseconds since the epoch. Dates and naive times are read in `timezone`."""
    if isinstance(bound, date):
        when = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
    elif unit is None:
        raise BadInput(f"{bound} is a number, but the time column holds dates. Give a date.")
    else:
        # Hours and days count on the wall clock; finer units are Unix time.
        origin = _EPOCH.replace(tzinfo=None) if unit in ("hour", "day") else _EPOCH
        when = origin + timedelta(seconds=bound * UNIT_SECONDS[unit])
    return to_instant(when, timezone)


def moment(epoch_micros: int, timezone: str) -> datetime:
    """The inverse of `micros`: the time on the wall clock."""
    return to_wall_clock(epoch_micros, timezone)


def today(timezone: str) -> date:
    return moment(micros(datetime.now(UTC), timezone), timezone).date()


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
