"""A bounded random sample of a table's values, from which kinds and spellings are chosen."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import isnan

from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from fraud_spark.data import texts
from fraud_spark.data.dates import DateForms, date_forms
from fraud_spark.data.numbers import NumberForms, number_forms
from fraud_spark.data.scan import Scan, reading

MAX_ROWS = 10_000
_MAX_CELLS = 1_000_000
_MIN_ROWS = 1_000
_FIRST_ROWS = 100
_VALUE_LENGTH = 120
_ROWS_PER_PARTITION = 2**33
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


def first_values(scan: Scan, columns: Sequence[str]) -> dict[str, Counter[str]]:
    """For stored numbers: the columns that the first rows show not to be empty."""
    if not columns:
        return {}
    numbers = ", ".join(f"double({texts.quoted(name)})" for name in columns)
    with reading(scan.name):
        rows = [row[0] for row in scan.records.selectExpr(f"array({numbers})").take(_FIRST_ROWS)]
    found = {
        name: Counter(str(value) for value in column if value is not None and not isnan(value))
        for name, column in zip(columns, zip(*rows, strict=True), strict=False)
    }
    return {name: values for name, values in found.items() if values}


def take_sample(scan: Scan, columns: Sequence[str], missing: Collection[str]) -> Sample:
    """One pass. Every row is as likely as any other, since a sorted table changes as it goes."""
    if not columns:
        return Sample({})
    size = max(_MIN_ROWS, min(MAX_ROWS, _MAX_CELLS // len(columns)))
    by_type: dict[DataType, list[str]] = defaultdict(list)
    for name in columns:
        by_type[scan.types[name]].append(name)
    cells = ", ".join(
        f"transform(array({', '.join(map(texts.quoted, names))}), "
        f"v -> left({texts.as_text('v', stored)}, {_VALUE_LENGTH}))"
        for stored, names in by_type.items()
    )
    # The rows with the lowest draws are the sample. A partition's n-th row has no chance with a
    # draw far above size / n, so most rows need not even be copied.
    position = F.monotonically_increasing_id() % _ROWS_PER_PARTITION
    draws = scan.records.withColumns({"_draw": F.rand(0), "_position": position})
    hopeful = draws.where(F.col("_draw") * F.col("_position") < 1.2 * size)
    drawn = hopeful.orderBy("_draw").limit(size)
    with reading(scan.name):
        # Gathering on an executor keeps each partition's candidates away from the driver.
        lines = drawn.agg(F.collect_list(F.expr(f"to_json(concat({cells}))"))).collect()[0][0]
    rows = [json.loads(line) for line in lines]
    gaps = {None, *texts.NO_VALUE, *missing}
    values = {name: Counter[str]() for name in columns}
    for name, column in zip(chain(*by_type.values()), zip(*rows, strict=True), strict=False):
        values[name].update(value for value in column if value not in gaps)
    return Sample(values, len(rows), len(rows) < size)
