"""Guesses the roles of an unknown table's columns from their names and their sample."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fraud_spark.config.input import ColumnType
from fraud_spark.data.parsing.sample import Sample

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
EVENT = (
    r"transaction|trans|txn|trx|tx|payment|pay|transfer|purchase|order|booking|event|loan|"
    r"application|claim"
)
"""What a row may be."""
_AMOUNTS = [
    rf"^(({EVENT}|total|original|orig|requested|gross)_?)*(amount|amt|amnt|value)(_[a-z]{{3}})?$",
    rf"^(amount|amt|amnt)_?({EVENT}|requested|credit)$",
    rf"^(?=.*({EVENT}|credit)).*(amount|amt|amnt)",
    r"amount|(^|_)(amt|amnt)(_|$)",
    r"^(price|total|principal|betrag|montant|importe)$",
]
_OTHER_MONEY = re.compile(
    r"delinq|due|arrear|outstanding|balance|limit|income|annuity|interest|instal|monthly|recover|"
    r"refund|loss|charge_?(back|d_?off)|fraud|default|repa(id|y)|discount|hist|prior|average|"
    r"(^|_)(fees?|tax|tip|avg|mean|median|std|min|max|sum|count|num|ratio|log|prev\w*|last)(_|$)"
)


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

    def amount(self) -> str | None:
        """The money at stake, which nearly every row has."""
        for name in self._named(_AMOUNTS):
            values = self.sample.measures(name)
            nonzero = sum(count for value, count in values.items() if re.search("[1-9]", value))
            is_usual = nonzero > self.sample.rows / 2 and not _OTHER_MONEY.search(self.words(name))
            if self.kinds[name] == "number" and is_usual:
                return name
        return None

    def extent(self, name: str) -> tuple[float, float] | None:
        """The least and the greatest of a column of plain numbers."""
        formats = self.sample.numbers(name)
        if formats.non_number or not formats.plain or not formats.readable:
            return None
        numbers = [float(value) for value in self.sample.measures(name)]
        return min(numbers), max(numbers)

    def _named(self, patterns: list[str]) -> list[str]:
        matching = (n for p in patterns for n in self.original_names if re.search(p, self.words(n)))
        return list(dict.fromkeys(matching))

    def words(self, name: str) -> str:
        """Those of its original name, in lower case and joined by underscores."""
        spaced = re.sub(
            r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", self.original_names[name]
        )
        return "_".join(re.findall(r"[^\W_]+", spaced.lower()))
