"""A bounded random sample of a table's values, from which kinds and spellings are chosen."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pyspark.sql import functions as F

from fraud_spark.data import texts
from fraud_spark.data.dates import DateForms, date_forms
from fraud_spark.data.numbers import NumberForms, number_forms
from fraud_spark.data.scan import BROKEN, SKIPPED, Scan, reading

MAX_ROWS = 10_000
_MAX_CELLS = 1_000_000
_MIN_ROWS = 1_000
_VALUE_LENGTH = 120
_TRUTHS = {"true", "false"}


@dataclass(frozen=True)
class Sample:
    values: dict[str, Counter[str]]
    """For each column, how often each value occurs, as text. Gaps are not counted."""
    rows: int = 0
    complete: bool = True
    """Whether these are all the rows there are."""
    _numbers: dict[str, NumberForms] = field(default_factory=dict)
    _dates: dict[str, DateForms] = field(default_factory=dict)

    def measures(self, name: str) -> Counter[str]:
        """The values, less the words that mean a gap among numbers or dates."""
        values = self.values.get(name, Counter())
        return Counter({v: n for v, n in values.items() if v.lower() not in texts.NO_MEASURE})

    def numbers(self, name: str) -> NumberForms:
        if name not in self._numbers:
            self._numbers[name] = number_forms(self.measures(name))
        return self._numbers[name]

    def dates(self, name: str) -> DateForms:
        if name not in self._dates:
            self._dates[name] = date_forms(self.measures(name))
        return self._dates[name]

    def is_boolean(self, name: str) -> bool:
        values = self.measures(name)
        return bool(values) and all(value.lower() in _TRUTHS for value in values)


def take_sample(scan: Scan, columns: Sequence[str], missing: Collection[str]) -> Sample:
    """One pass. Every row is as likely as any other, since a sorted table changes as it goes."""
    if not columns:
        return Sample({})
    size = max(_MIN_ROWS, min(MAX_ROWS, _MAX_CELLS // len(columns)))
    cells = ", ".join(
        f"left({texts.as_text(texts.quoted(name), scan.types[name])}, {_VALUE_LENGTH})"
        for name in columns
    )
    usable = scan.frame.where(~F.col(SKIPPED) & ~F.col(BROKEN))
    drawn = usable.selectExpr(*map(texts.quoted, columns)).orderBy(F.rand(0)).limit(size)
    # Gathering on an executor keeps each partition's candidates away from the driver.
    with reading(scan.name):
        lines = drawn.agg(F.collect_list(F.expr(f"to_json(array({cells}))"))).collect()[0][0]
    rows = [json.loads(line) for line in lines]
    gaps = {None, *texts.NO_VALUE, *missing}
    values = {name: Counter[str]() for name in columns}
    for name, column in zip(columns, zip(*rows, strict=True), strict=False):
        values[name].update(value for value in column if value not in gaps)
    return Sample(values, len(rows), len(rows) < size)
