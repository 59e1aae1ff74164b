"""Features of the event's own time, on the clock of the session's time zone."""

from collections.abc import Callable
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F


class CalendarPart(NamedTuple):
    phrase: str
    of: Callable[[str], Column]


CALENDAR = {
    "time__hour": CalendarPart("hour of the day", F.hour),
    "time__weekday": CalendarPart("day of the week (Monday is 0)", F.weekday),
}
