"""Dates and times in their usual formats. Each is rewritten as ISO 8601 for Spark to cast."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fraud_spark.config.input import DateOrder

FIRST_TWO_DIGIT_YEAR = 1940

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_NAME = rf"((?:{_MONTHS.replace(' ', '|')})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)\.?"
_MONTH, _DAY, _YEAR = r"(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])", r"(\d{4}|\d\d)"
_FULL_YEAR = r"((?:1[89]|2\d|99)\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_CLOCK = (
    r"(?:(?:T|[ ,_:]+|,? at )(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d{1,9}))?)?"
    r"(?:[ \u202f]?([ap])\.?m\.?)? ?(?:(?:UTC|GMT)(?=[+-]))?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_COMPACT_CLOCK = r"(?:[T ]?(\d\d)(\d\d)(\d\d)?()()(Z)?)?"

# Each pattern has three groups for the date, in the order given, and six for the time of day.
_SHAPES = {
    "year_first": (rf"{_FULL_YEAR}[-/.]{_MONTH}(?:[-/.]{_DAY})?{_CLOCK}", "ymd"),
    "year_last": (rf"(\d\d?)[-/.](\d\d?)[-/.]{_YEAR}{_CLOCK}", ""),
    "day_name_year": (rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_NAME}[-/, ]*{_YEAR}{_CLOCK}", "dmy"),
    "name_day_year": (rf"{_NAME}[-/ ]{_DAY}(?:st|nd|rd|th)?[-/, ]+{_YEAR}{_CLOCK}", "mdy"),
    "year_name_day": (rf"{_FULL_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_CLOCK}", "ymd"),
    "name_year": (rf"{_NAME}[-/ ]?{_YEAR}(){_CLOCK}", "myd"),
    "year_name": (rf"(\d{{4}}|\d\d?)[-/ ]{_NAME}(){_CLOCK}", "ymd"),
    "month_year": (rf"{_MONTH}[-/]{_FULL_YEAR}(){_CLOCK}", "myd"),
    "compact": (rf"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01]){_COMPACT_CLOCK}", "ymd"),
}
_PATTERNS = {
    shape: re.compile(f"(?i)^{_WEEKDAY}{pattern}$", re.ASCII)
    for shape, (pattern, _) in _SHAPES.items()
}
_EARLY_ISO = re.compile(r"(0001|1[5-7]\d\d)-(0[1-9]|1[0-2])-[0-3]\d($|[ T])")
"""Such as 0001-01-01 and 1753-01-01, which databases write for no date."""
_ORDERS: dict[DateOrder, str] = {"day_first": "dmy", "month_first": "mdy", "year_first": "ymd"}

# `p` holds year, month, day, hour, minute, second, fraction, a or p, and zone.
_YEAR_SQL = (
    f"IF(length(p[0]) > 2, int(p[0]), "
    f"pmod(int(p[0]) - {FIRST_TWO_DIGIT_YEAR}, 100) + {FIRST_TWO_DIGIT_YEAR})"
)
_MONTH_SQL = f"IF(p[1] < 'A', int(p[1]), instr('{_MONTHS}', lower(left(p[1], 3))) div 4 + 1)"
_HOUR_SQL = "IF(p[7] = '', int('0' || p[3]), int(p[3]) % 12 + IF(lower(p[7]) = 'p', 12, 0))"
_ISO_SQL = (
    f"format_string('%04d-%d-%s %d:%s:%s.%s%s', {_YEAR_SQL}, {_MONTH_SQL}, "
    f"IF(p[2] = '', '1', p[2]), {_HOUR_SQL}, lpad(p[4], 2, '0'), lpad(p[5], 2, '0'), "
    "rpad(p[6], 6, '0'), upper(p[8]))"
)


@dataclass(frozen=True)
class DateFormats:
    """How the sampled values of one column are written."""

    shapes: Counter[str]
    votes: Counter[DateOrder]
    """Values that only one order explains."""
    ambiguous: str | None
    """A value that two orders read differently, such as 03/04/2020."""

    @property
    def readable(self) -> int:
        return self.shapes.total()


def date_formats(values: Counter[str]) -> DateFormats:
    shapes: Counter[str] = Counter()
    votes: Counter[DateOrder] = Counter()
    ambiguous = None
    for value, count in values.items():
        for shape, pattern in _PATTERNS.items():
            if match := pattern.match(value):
                shapes[shape] += count
                if shape == "year_last" and (order := _only_order(value, match)):
                    votes[order] += count
                elif shape == "year_last" and int(match[1]) != int(match[2]):
                    ambiguous = value
                break
        else:
            if _EARLY_ISO.match(value):
                shapes["year_first"] += count
    return DateFormats(shapes, votes, ambiguous)


def _only_order(value: str, match: re.Match[str]) -> DateOrder | None:
    first, second = int(match[1]), int(match[2])
    if first > 31:
        return "year_first"
    if second > 12:
        return "month_first"
    return "day_first" if first > 12 or value[match.end(1)] == "." else None


def infer_order(columns: Iterable[DateFormats]) -> DateOrder | None:
    """The order that the values show, when they agree."""
    votes: Counter[DateOrder] = sum((formats.votes for formats in columns), Counter())
    agreed = [order for order, count in votes.items() if count >= 0.99 * votes.total()]
    return agreed[0] if agreed else None


def time_sql(text: str, shapes: Iterable[str], order: DateOrder | None) -> str:
    """Null for text that is neither ISO 8601 nor in one of the shapes."""
    wanted = {"year_first", *shapes}
    cases = " ".join(
        _rewritten(text, shape, fields or _ORDERS[order or "day_first"])
        for shape, (_, fields) in _SHAPES.items()
        if shape in wanted
    )
    iso = rf"IF({text} RLIKE r'^\d{{4}}-\d\d-\d\d', try_cast({text} AS TIMESTAMP), NULL)"
    # A lambda is the only way to name the parts, and so to match the pattern once.
    parts = f"array(split(CASE {cases} END, '[|]'))"
    other = f"transform({parts}, p -> IF(p IS NULL, NULL, try_cast({_ISO_SQL} AS TIMESTAMP)))[0]"
    return f"coalesce({iso}, {other})"


def _rewritten(text: str, shape: str, fields: str) -> str:
    groups = [*(fields.index(field) + 1 for field in "ymd"), *range(4, 10)]
    pattern, template = _PATTERNS[shape].pattern, "|".join(f"${group}" for group in groups)
    return f"WHEN {text} RLIKE r'{pattern}' THEN regexp_replace({text}, r'{pattern}', '{template}')"
