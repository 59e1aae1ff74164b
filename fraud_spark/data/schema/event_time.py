"""Guesses when an unknown table's events happened, from one column or from several."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fraud_spark.config.input import ColumnType
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.schema.roles import EVENT, RoleGuesser

_LATER_OR_EARLIER = re.compile(
    r"birth|born|dob|charge_?back|report|dispute|fraud|default|last|next|prev|expir|updat|modif|settl|"
    r"clos|sign_?up|regist|open|since|earliest|first|join|matur|resol|cancel|deliver|ship|ingest|"
    r"(^|_)(end|due|valid|load(ed)?|etl)(_|$)|(account|acct|customer|user|card)_?(creat|issu)"
)
_TIME_WORD = r"date|time|stamp|epoch|unix|utc|local|ts|dt|at|on|of|when|day|month|year|hour|step"
_ONLY_TIME_WORDS = re.compile(rf"(?:{EVENT}|{_TIME_WORD}|created|booked|issued?|ms|us|ns|d|_)+")
_NAMED_FOR_TIME = re.compile(
    r"time|date|stamp|epoch|unix|(^|_)(ts|dt|at|when|created|step|period|week|day|month|year)(_|$)"
)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d)?(\.\d+)?( ?[ap]m)?", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?<=[ T_:])\d\d?[:.]\d\d.*|(?<=^\d{8})T?\d{4,6}")
_MIDNIGHT = re.compile(r"T?[0:.]+ ?(Z|UTC|[+-][\d:]+)?|12[0:.]+ ?AM", re.IGNORECASE)
_MONTH_NAME = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.IGNORECASE)
_SHORT_DATE = re.compile(r"\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_NEARLY_ALL = 0.99
_SPREADSHEET_1970 = 25_569


@dataclass(frozen=True)
class TimeGuess:
    columns: list[str]
    """The time column, or those that `sql` reads."""
    sql: str | None = None
    unit: TimeUnit | None = None
    date_sql: str | None = None
    """Set where these columns give the day alone."""
    types: dict[str, ColumnType] = field(default_factory=dict)
    doubt: str | None = None


def guess_time(table: RoleGuesser) -> TimeGuess | None:
    names = [n for n in table.kinds if _may_be_of_the_event(table, n)]
    dated = [*filter(None, (_from_column(table, n) for n in names)), *_from_parts(table, names)]
    if not dated:
        return next(filter(None, (_from_counter(table, name) for name in names)), None)
    best = min(dated, key=lambda guess: (_rank(table, guess), guess.date_sql is not None))
    if _rank(table, best) > 1 or (_rank(table, best) and len(dated) > 1):
        doubt = f'Check that "{table.original_names[best.columns[0]]}" is when each event happened.'
        best = replace(best, doubt=best.doubt or doubt)
    return _with_clock(table, best, names) if best.date_sql else best


def no_time_doubt(table: RoleGuesser) -> str:
    names = [
        n for n, k in table.kinds.items() if k == "time" or _NAMED_FOR_TIME.search(table.words(n))
    ]
    listed = ", ".join(f'"{table.original_names[name]}"' for name in names[:6])
    return (
        "No time was found, so the test rows would be drawn at random, which flatters a model. If "
        "the rows have one, set `columns.time`: dates, numbers with a `time_unit`, or a `derived` "
        f"column.{f' Look at {listed}.' if listed else ''}"
    )


def _may_be_of_the_event(table: RoleGuesser, name: str) -> bool:
    is_filled = table.sample.measures(name).total() >= _NEARLY_ALL * table.sample.rows
    return is_filled and not _LATER_OR_EARLIER.search(table.words(name))


def _rank(table: RoleGuesser, guess: TimeGuess) -> int:
    words = table.words(guess.columns[0])
    if _ONLY_TIME_WORDS.fullmatch(words):
        return 0
    return 1 if re.search(rf"(^|_)({EVENT}|creat|book|issue)", words) else 2


def _from_column(table: RoleGuesser, name: str) -> TimeGuess | None:
    values, column = table.sample.measures(name), _sql_name(name)
    if table.kinds[name] == "time":
        if _is_clock_on_a_dummy_date(table, name):
            return None
        return TimeGuess([name], date_sql=None if _has_clock(table, name) else f"date({column})")
    extent = table.extent(name)
    if not (extent and len(values) > 1 and _NAMED_FOR_TIME.search(table.words(name))):
        return None
    (least, most), original = extent, table.original_names[name]
    if least > 1e7 and table.sample.dates(name).readable == values.total():
        day = None if _has_clock(table, name) else f"date({column})"
        return TimeGuess([name], date_sql=day, types={name: "time"})
    # From 1985 to 2128.
    by_size = {
        1: TimeGuess([name], unit="second"),
        1e3: TimeGuess([name], unit="millisecond"),
        1e6: TimeGuess([name], f"timestamp_micros(bigint({column}))"),
        1e9: TimeGuess([name], f"timestamp_micros(bigint({column}) div 1000)"),
    }
    if size := next((s for s in by_size if 5e8 * s < least <= most < 5e9 * s), None):
        return by_size[size]
    if "date" not in table.words(name):
        return None
    if least > 32_000 and most < 55_000:
        day = f"date_add(DATE '1899-12-30', int({column}))"
        return TimeGuess(
            [name],
            f"{column} - {_SPREADSHEET_1970}",
            "day",
            day if table.sample.numbers(name).whole else None,
            doubt=f'"{original}" is taken to count days as a spreadsheet does.',
        )
    if all(_SHORT_DATE.fullmatch(value.zfill(6)) for value in values) and most > 1e5:
        day = (
            f"to_date(string(int({column}) + IF({column} < 400000, 20, 19) * 1000000), 'yyyyMMdd')"
        )
        return TimeGuess([name], day, date_sql=day, doubt=f'"{original}" is taken for YYMMDD.')
    return None


def _from_parts(table: RoleGuesser, names: list[str]) -> Iterator[TimeGuess]:
    """A year, with the month and the day that are named like it."""
    by_words = {table.words(name): name for name in names}

    def beside(year: str, part: str) -> str | None:
        pattern = re.sub(r"year|yr|yyyy", f"(?:{part})", table.words(year), count=1)
        return next(
            (name for words, name in by_words.items() if re.fullmatch(pattern, words)), None
        )

    for year in names:
        if not (re.search("year|yr|yyyy", table.words(year)) and _within(table, year, 1900, 2100)):
            continue
        month, day = beside(year, "month|mon|mo|mm"), beside(year, "day|dd|day_?of_?month")
        if month and _within(table, month, 1, 12):
            number = f"int({_sql_name(month)})"
        elif month and all(map(_MONTH_NAME.fullmatch, table.sample.measures(month))):
            number = f"month(to_date(left({_sql_name(month)}, 3), 'MMM'))"
        else:
            continue
        if day and _within(table, day, 1, 31):
            sql = f"make_date(int({_sql_name(year)}), {number}, int({_sql_name(day)}))"
            yield TimeGuess([year, month, day], sql, date_sql=sql)
        else:
            sql = f"make_date(int({_sql_name(year)}), {number}, 1)"
            yield TimeGuess(
                [year, month], sql, doubt="No day was found: each row is dated the 1st."
            )


def _from_counter(table: RoleGuesser, name: str) -> TimeGuess | None:
    """Numbers that count from the table's own start."""
    words, (least, most) = table.words(name), table.extent(name) or (-1, 0)
    if least < 0 or least == most or not _ONLY_TIME_WORDS.fullmatch(words):
        return None
    unit: TimeUnit
    if "step" in words:
        unit = "hour" if most > 366 else "day"
    elif re.search(r"(^|_)hour$", words) and most > 24:
        unit = "hour"
    elif re.search(r"(^|_)(day|date)$", words) and 31 < most < 32_000:
        unit = "day"
    elif re.search(r"time|stamp|(^|_)(ts|dt)$", words) and 86_400 < most < 5e9:
        unit = "second"
    else:
        return None
    doubt = f'"{table.original_names[name]}" is taken to count {unit}s. Check `columns.time_unit`.'
    return TimeGuess([name], unit=unit, doubt=doubt)


def _with_clock(table: RoleGuesser, day: TimeGuess, names: list[str]) -> TimeGuess:
    free = [name for name in names if name not in day.columns]
    # Of `order_time` and `pickup_time`, the one that is named like the date.
    shared = set(table.words(day.columns[0]).split("_"))
    free.sort(key=lambda name: -len(shared.intersection(table.words(name).split("_"))))
    if not (clock := next(_clocks(table, free), None)):
        return day
    columns, text, pattern = clock
    sql = f"to_timestamp({day.date_sql} || ' ' || {text}{pattern})"
    return TimeGuess([*day.columns, *columns], sql, types=day.types, doubt=day.doubt)


def _clocks(table: RoleGuesser, names: list[str]) -> Iterator[tuple[list[str], str, str]]:
    """From the surest: the columns, SQL for the time of day as text, and its format if not ISO."""
    for name in names:
        values, column = table.sample.measures(name), _sql_name(name)
        matches = {value: match for value in values if (match := _CLOCK.fullmatch(value))}
        if table.kinds[name] == "time" and _is_clock_on_a_dummy_date(table, name):
            yield [name], f"date_format({column}, 'HH:mm:ss')", ""
        elif sum(values[value] for value in matches) >= _NEARLY_ALL * values.total() > 0:
            if not any(match[4] for match in matches.values()):
                yield [name], column, ""
            else:
                yield [name], f"replace({column}, ' ')", ", 'yyyy-MM-dd h:mm[:ss]a'"
    plain = [name for name in names if _ONLY_TIME_WORDS.fullmatch(table.words(name))]
    for name in (n for n in plain if "time" in table.words(n) and _within(table, n, 0, 235_959)):
        numbers = [int(float(value)) for value in table.sample.measures(name)]
        value, most = f"int({_sql_name(name)})", max(numbers)
        if most > 24 and all(
            n % 100 < 60 and (most < 2400 or n // 100 % 100 < 60) for n in numbers
        ):
            width, pattern = (4, "HHmm") if most < 2400 else (6, "HHmmss")
            yield [name], f"lpad({value}, {width}, '0')", f", 'yyyy-MM-dd {pattern}'"
        elif 2400 <= most < 86_400:
            yield [name], f"concat_ws(':', {value} div 3600, {value} div 60 % 60, {value} % 60)", ""
    by_words = {table.words(name): name for name in names}
    for hour in (n for n in plain if "hour" in table.words(n) and _within(table, n, 0, 23)):
        parts = [hour]
        for part in ("minute", "second"):
            name = by_words.get(table.words(hour).replace("hour", part), "")
            if not (name and _within(table, name, 0, 59)):
                break
            parts.append(name)
        numbers_sql = [*(f"int({_sql_name(name)})" for name in parts), "0", "0"][:3]
        yield parts, " || ':' || ".join(numbers_sql), ""


def _has_clock(table: RoleGuesser, name: str) -> bool:
    """Dates that were stored with a zone all have one time of day, or two with summer time."""
    values = table.sample.measures(name)
    clocks = {match[0] for value in values if (match := _TIME_OF_DAY.search(value))}
    return len({clock for clock in clocks if not _MIDNIGHT.fullmatch(clock)}) > 2


def _is_clock_on_a_dummy_date(table: RoleGuesser, name: str) -> bool:
    dummies = ("1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01")
    return all(value.startswith(dummies) for value in table.sample.measures(name))


def _within(table: RoleGuesser, name: str, least: int, most: int) -> bool:
    extent = table.extent(name)
    is_whole = table.sample.numbers(name).whole
    return bool(extent and is_whole and least <= extent[0] and extent[1] <= most)


def _sql_name(name: str) -> str:
    return name if re.fullmatch(r"[a-z]\w*", name, re.ASCII) else quoted(name)
