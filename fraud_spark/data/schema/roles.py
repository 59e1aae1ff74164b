"""Guesses the roles of an unknown table's columns from their names and their sample."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fraud_spark.config.input import ColumnType
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.schema.sensitive import is_protected

# Each list goes from the surest names to the least sure. They match words joined by underscores.
_LABELS = [
    r"^(is_?|tx_)?(fraud|fraudulent|default|defaulted|bad)(_(flag|label|bool|ind))?$",
    r"^(label|target|class|y)$",
    r"(?<!flagged_)(?<!flagged)fraud|default|charge_?back|charged_?off|launder|(^|_)bad(_|$)",
    r"label|target|class|outcome|status",
]
_IDS = [
    r"^id$|^(trans\w*|txn?|payment|loan|order|application|event|row)_?(id|key|num\w*|no|ref\w*)$",
    r"(^|_)(id|uuid|guid|key|ref|reference)(_|$)",
]
_TIMES = [r"trans|txn?_|event|book|creat|issue|purchase|order|pay|appl", r"time|date|stamp", ""]
_LATER_OR_EARLIER = re.compile(
    r"birth|dob|charge_?back|report|dispute|fraud|default|last|next|expir|updat|settl|clos|"
    r"(^|_)end|sign_?up|regist|open|since|earliest"
)
_COUNTED_TIME = re.compile(r"(^|_)(time|timestamp|unix|epoch|ts|dt)(_|$)")
_AMOUNTS = [
    r"^((trans\w*|txn?|payment|loan|order|purchase)_?)?(amount|amt|amnt|value)(_[a-z]{3})?$",
    r"(^|_)(amount|amt|amnt)(_|$)",
    r"^(price|total|betrag|montant|importe)$",
]
_PARTY = (
    r"(card|cc|pan|cust|customer|client|user|account|acct|merchant|terminal|device|payer|payee|"
    r"sender|receiver|beneficiary|seller|buyer|shop|store|ip|email|orig|dest)"
)
_ENTITY = re.compile(rf"(^|_){_PARTY}_?(id|no|num|number|key|hash|token|name|address)?$")
_MAX_ENTITIES = 3
_MIN_ENTITY_LEVELS = 10


@dataclass(frozen=True)
class RoleGuesser:
    original_names: Mapping[str, str]
    kinds: Mapping[str, ColumnType]
    sample: Sample

    def label(self) -> str | None:
        """A rare label may show only one of its values in a sample."""
        for name in self._named(_LABELS):
            values = {value.lower() for value in self.sample.values[name]}
            if len(values) == 2 or (values and values <= {"0", "false", "no", "n"}):
                return name
        return None

    def ids(self) -> Iterator[str]:
        """Columns that look like ids and are unique in the sample."""
        for name in self._named(_IDS):
            whole = self.kinds[name] != "number" or self.sample.numbers(name).whole
            unique = len(self.sample.values[name]) == self.sample.rows
            if whole and unique and self.kinds[name] != "time":
                yield name

    def time(self) -> tuple[str | None, TimeUnit | None]:
        names = [
            name
            for name in self._named(_TIMES)
            if not _LATER_OR_EARLIER.search(self._words(name))
            if len(self.sample.values[name]) > 1
            if self.sample.measures(name).total() >= 0.99 * self.sample.rows
        ]
        if dated := [name for name in names if self.kinds[name] == "time"]:
            return dated[0], None
        for name in names:
            if self.kinds[name] == "number" and "date" in name and self._is_dated(name):
                return name, None
            if self.kinds[name] == "number" and (unit := self._unit(name)):
                return name, unit
        return None, None

    def amount(self) -> str | None:
        return next((n for n in self._named(_AMOUNTS) if self.kinds[n] == "number"), None)

    def entities(self) -> list[str]:
        """Parties that recur and are too many to be a mere attribute."""
        entities = []
        for name, kind in self.kinds.items():
            values = self.sample.values[name]
            keyed = kind == "category" or (kind == "number" and self.sample.numbers(name).whole)
            recurs = _MIN_ENTITY_LEVELS <= len(values) < values.total()
            is_party = self._is_party(name) and not is_protected(self.original_names[name])
            if keyed and recurs and is_party:
                entities.append(name)
        return entities[:_MAX_ENTITIES]

    def extent(self, name: str) -> tuple[float, float] | None:
        """The least and the greatest of a column of plain numbers."""
        formats = self.sample.numbers(name)
        if formats.non_number or not formats.plain or not formats.readable:
            return None
        numbers = [float(value) for value in self.sample.measures(name)]
        return min(numbers), max(numbers)

    def _is_party(self, name: str) -> bool:
        """Among numbers, "oldbalance_dest" and "days_since_last_ip" are measures."""
        words = self._words(name)
        match = _ENTITY.search(words)
        return bool(match and (self.kinds[name] == "category" or match[3] or not match.start()))

    def _is_dated(self, name: str) -> bool:
        return self.sample.dates(name).readable == self.sample.measures(name).total()

    def _unit(self, name: str) -> TimeUnit | None:
        words, (least, most) = self._words(name), self.extent(name) or (0, 0)
        if words == "step":
            return "hour" if most > 366 else "day"
        if not _COUNTED_TIME.search(words):
            return None
        if 5e11 < least <= most < 5e12:
            return "millisecond"
        counts_from_zero = words in ("time", "timestamp", "transaction_dt") and most > 86_400
        return "second" if (least > 5e8 or counts_from_zero) and most < 5e9 else None

    def _named(self, patterns: list[str]) -> list[str]:
        matching = (
            n for p in patterns for n in self.original_names if re.search(p, self._words(n))
        )
        return list(dict.fromkeys(matching))

    def _words(self, name: str) -> str:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.original_names[name])
        return "_".join(re.findall(r"[^\W_]+", spaced.lower()))
