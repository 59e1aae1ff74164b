"""Turns stored columns into values of their kinds, and notes the values that cannot be read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from fraud_spark.config.input import ColumnType, DateOrder, DecimalMark, SourceConfig
from fraud_spark.config.periods import UNIT_SECONDS, TimeUnit
from fraud_spark.data.parsing import dates, na_values, numbers, sql
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.schema.column_types import TIMES
from fraud_spark.data.sources.scan import BROKEN, Scan
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema

RECORD = "_record"
"""The columns that may be shown of a row that is rejected, as they are stored, in a struct."""

STORED = "_stored_"
"""With a cleaned name after it, that column as it is stored."""

_NOUNS = {"number": "a number", "boolean": "true or false", "time": "a date"}
_JSON = "JSON of the type that training saw"
_LATEST_MICROS = 2.5e17
_ROW_NUMBER = r"r'^(?!\d{3}-?\d\d-?\d{4}$|[\d-]{12,}$|[A-Z]{2}\d\d\w{11,}$)[\w-]*\d[\w-]*$'"
"""Like an id, and unlike a name, an address, or the number of a person, a card or an account."""


def is_parsed(kind: ColumnType, stored: T.DataType) -> bool:
    """Whether the values have to be read out of text, so that one of them may fail."""
    return kind in _NOUNS and _converted("", kind, stored) is None


def _converted(value: str, kind: ColumnType, stored: T.DataType) -> str | None:
    if kind == "time" and isinstance(stored, TIMES):
        return f"CAST({value} AS TIMESTAMP)"
    if kind in ("number", "boolean") and isinstance(stored, T.BooleanType):
        return value if kind == "boolean" else f"CAST({value} AS INT)"
    if kind == "boolean" and isinstance(stored, T.NumericType):
        return f"nanvl(CAST({value} AS DOUBLE), NULL) != 0"
    if kind == "number" and isinstance(stored, T.NumericType):
        return f"CAST({value} AS DOUBLE)" if isinstance(stored, T.DecimalType) else value
    return None


def instant(value: Column, unit: TimeUnit | None) -> Column:
    """A time column as a timestamp. Hours and days count on the wall clock."""
    if unit is None:
        return value
    micros = F.rint(value.cast("double") * (UNIT_SECONDS[unit] * 1e6))
    moment = F.timestamp_micros(F.when(F.abs(micros) < _LATEST_MICROS, micros.cast("long")))
    return F.to_utc_timestamp(moment, F.current_timezone()) if unit in ("hour", "day") else moment


@dataclass
class ColumnParser:
    """A setting decides a format; failing that the column, the table, and what training saw."""

    scan: Scan
    sample: Sample
    source: SourceConfig
    kinds: Mapping[str, ColumnType]
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    schema: InputSchema | None = None
    notes: list[str] = field(default_factory=list)
    missing: dict[str, list[str]] = field(init=False)
    """For each column, the user's own values that mean missing."""
    _positions: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.schema is None:  # A model's table may lack a column that the model does not use.
            self.scan.check_missing(self.source.missing)
        self.missing = self.scan.missing_values(self.source.missing)
        marks = map(self.sample.numbers, self._parsed("number", self.sample.values))
        orders = map(self.sample.dates, self._parsed("time", self.sample.values))
        self.decimal = self.source.decimal or numbers.infer_mark(marks) or self.decimal
        self.date_order = self.source.date_order or dates.infer_order(orders) or self.date_order

    def parse(
        self, columns: Iterable[str], raw: Iterable[str] = (), recorded: Sequence[str] = ()
    ) -> DataFrame:
        """The columns under their cleaned names, `raw` under STORED, and what `unreadable` needs.

        Columns that are parsed alike go through one expression as an array, so the cost of
        planning and compiling hardly grows with the width of the table.
        """
        groups: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
        tidied, values, nested = [], [], self.schema.nested if self.schema else {}
        for name in columns:
            kind, stored, column = self.kinds[name], self.scan.types[name], quoted(name)
            missing = tuple(self.missing[name])
            if name in nested and isinstance(stored, sql.NESTED):
                tidied.append(column)
                values.append(column)
            elif name in nested:
                groups[f"from_json(v, {sql.literal(nested[name])})", missing].append(name)
            elif is_parsed(kind, stored):
                groups[self._parse_sql(name, "v"), missing].append(name)
            elif converted := _converted(column, kind, stored):
                tidied.append(f"{self._unless_missing(name, converted)} AS {column}")
                values.append(column)
            else:
                tidied.append(f"{self.present(name, column)} AS {column}")
                level = sql.level(column) if isinstance(stored, T.StringType) else column
                values.append(f"{level} AS {column}")
        for name in raw:
            tidied.append(f"{quoted(name)} AS {quoted(STORED + name)}")
            values.append(quoted(STORED + name))
        parsed = []
        for group, ((parse, missing), members) in enumerate(groups.items()):
            cells = ", ".join(self._as_text(name) for name in members)
            tidy = sql.measured("v", missing)
            tidied.append(f"transform(array({cells}), v -> {tidy}) AS _texts_{group}")
            parsed.append(f"transform(_texts_{group}, v -> {parse}) AS _values_{group}")
            values += [f"_texts_{group}", f"_values_{group}"]
            for position, name in enumerate(members):
                self._positions[name] = f"_{group}[{position}]"
                values.append(f"{self._parsed_value(name)} AS {quoted(name)}")
        frame = self.scan.frame.selectExpr(*tidied, self._record(recorded), *self.scan.markers)
        return frame.selectExpr("*", *parsed).selectExpr(*values, RECORD, *self.scan.markers)

    def unreadable(self, columns: Iterable[str]) -> Column:
        """Over the result of `parse`: why the first unreadable one of these is so, or null."""
        cases = [
            f"WHEN _values{position} IS NULL AND _texts{position} IS NOT NULL "
            f"THEN '{name} is not {_NOUNS.get(self.kinds[name], _JSON)}'"
            for name in columns
            if (position := self._positions.get(name))
        ]
        return F.expr(f"CASE {' '.join(cases)} END" if cases else "CAST(NULL AS STRING)")

    def present(self, name: str, value: str) -> str:
        """SQL for a stored value of the column as text, or null where it is missing."""
        stored, missing = self.scan.types[name], self.missing[name]
        if self.schema is None:
            return sql.present(value, stored, missing)
        return na_values.present(name, value, stored, self.schema, self.scan, missing)

    def reads_dates(self, name: str) -> bool:
        """Whether every sampled value is a date, and no setting has to say in which order."""
        if not is_parsed("time", self.scan.types[name]):
            return True
        formats = self.sample.dates(name)
        if formats.readable < self.sample.measures(name).total():
            return False
        if self.source.date_format:  # It is for the time column, and may not fit this one.
            return "year_last" not in formats.shapes
        is_shown = self.source.date_order or dates.infer_order([formats])
        return bool(is_shown or not (formats.votes or (formats.ambiguous and not self.date_order)))

    def _record(self, columns: Sequence[str]) -> str:
        """In a broken line any cell may stand under any name, so only a leading id is shown."""
        cells = {name: quoted(name) for name in self.scan.original_names if name in columns}
        if self.scan.delimiter and len(cells) < len(self.scan.original_names):
            first = next(iter(self.scan.original_names))
            for name, cell in cells.items():
                is_id = f" OR {cell} RLIKE {_ROW_NUMBER}" * (name == first)
                cells[name] = f"IF(NOT {BROKEN}{is_id}, {cell}, NULL) AS {cell}"
        return f"struct({', '.join(cells.values()) or 'string(NULL)'}) AS {RECORD}"

    def _parsed_value(self, name: str) -> str:
        value, listed = f"_values{self._positions[name]}", sql.numbers_in(self.missing[name])
        if self.kinds[name] != "number" or not listed:
            return value
        return f"IF({value} IN ({sql.doubles(listed)}), NULL, {value})"

    def _as_text(self, name: str) -> str:
        stored, column = self.scan.types[name], quoted(name)
        return column if isinstance(stored, T.StringType) else sql.as_text(column, stored)

    def _parsed(self, kind: ColumnType, columns: Iterable[str]) -> list[str]:
        same = [name for name in columns if self.kinds.get(name) == kind]
        return [name for name in same if is_parsed(kind, self.scan.types[name])]

    def _unless_missing(self, name: str, value: str) -> str:
        if not self.missing[name]:
            return value
        text = sql.present(quoted(name), self.scan.types[name], self.missing[name])
        return f"IF({text} IS NULL, NULL, {value})"

    def _parse_sql(self, name: str, text: str) -> str:
        kind = self.kinds[name]
        truth = f"try_cast({sql.level(text)} AS BOOLEAN)"
        if kind == "boolean":
            return truth
        if kind == "number" and self.sample.is_boolean(name):
            return f"CAST({truth} AS INT)"
        if kind == "number":
            return numbers.number_sql(text, self._mark(name), self.sample.numbers(name).plain)
        return self._time(name, text)

    def _time(self, name: str, text: str) -> str:
        if not self.source.date_format:
            return dates.time_sql(text, self.sample.dates(name).shapes, self._order(name))
        formatted = f"try_to_timestamp({text}, {sql.literal(self.source.date_format)})"
        shapes = set(self.sample.dates(name).shapes) - {"year_last"}
        return f"coalesce({formatted}, {dates.time_sql(text, shapes, None)})"

    def _mark(self, name: str) -> DecimalMark:
        formats = self.sample.numbers(name)
        if mark := self.source.decimal or numbers.infer_mark([formats]):
            return mark
        column = f'Column "{self.scan.original_names[name]}"'
        way_out = 'Set `input.decimal` to "." or ","'
        if formats.votes:
            raise BadInput(f"{column} mixes decimal points and decimal commas. {way_out}.")
        ambiguous = formats.ambiguous or ""
        if "," in ambiguous or (ambiguous and (self.decimal == "," or self.scan.delimiter == ";")):
            problem = f'{column} has values like "{ambiguous}"'
            if not self.decimal:
                raise BadInput(f"{problem}, which may be thousands or decimals. {way_out}.")
            self.notes.append(
                f'{problem}, read with "{self.decimal}" as the decimal mark like the other '
                "numbers. `input.decimal` overrides that."
            )
        return self.decimal or "."

    def _order(self, name: str) -> DateOrder | None:
        formats = self.sample.dates(name)
        if order := self.source.date_order or dates.infer_order([formats]):
            return order
        column = f'Column "{self.scan.original_names[name]}"'
        way_out = "Set `input.date_order` to day_first or month_first"
        if formats.votes:
            raise BadInput(f"{column} has the day first in some dates and not others. {way_out}.")
        if formats.ambiguous:
            problem = f'{column} has dates like "{formats.ambiguous}"'
            if not self.date_order:
                raise BadInput(f"{problem}, and none shows which part is the day. {way_out}.")
            self.notes.append(
                f"{problem}, read as {self.date_order} like the other dates. "
                "`input.date_order` overrides that."
            )
        return self.date_order
