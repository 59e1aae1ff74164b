"""A bounded random sample of a table's values, from which kinds and formats are inferred."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from fraud_spark.config.input import MissingValues
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.dates import DateFormats, date_formats
from fraud_spark.data.parsing.numbers import NumberFormats, number_formats
from fraud_spark.data.sources.scan import Scan, reading

MAX_ROWS = 10_000
_MAX_CELLS = 1_000_000
_MIN_ROWS = 1_000
_FIRST_ROWS = 100
_ENOUGH_VALUES = 20
_VALUE_LENGTH = 120
_ROWS_PER_PARTITION = 2**33
_TRUTHS = {"true", "false"}


@dataclass(frozen=True)
class Sample:
    values: dict[str, Counter[str]]
    """For each column, how often each value occurs, as text. Missing values are not counted."""
    rows: int = 0
    complete: bool = True
    """Whether these are all the rows there are."""
    na_words: dict[str, set[str]] = field(default_factory=dict)
    """For each column, the usual words for a missing value that occur in it."""
    _numbers: dict[str, NumberFormats] = field(default_factory=dict)
    _dates: dict[str, DateFormats] = field(default_factory=dict)

    def measures(self, name: str) -> Counter[str]:
        """The values, less the words that mean missing among numbers or dates."""
        values = self.values.get(name, Counter())
        return Counter({v: n for v, n in values.items() if v.lower() not in sql.NO_MEASURE})

    def numbers(self, name: str) -> NumberFormats:
        if name not in self._numbers:
            self._numbers[name] = number_formats(self.measures(name))
        return self._numbers[name]

    def dates(self, name: str) -> DateFormats:
        if name not in self._dates:
            self._dates[name] = date_formats(self.measures(name))
        return self._dates[name]

    def is_boolean(self, name: str) -> bool:
        values = self.measures(name)
        return bool(values) and all(value.lower() in _TRUTHS for value in values)


def first_values(scan: Scan, columns: Sequence[str]) -> dict[str, Counter[str]]:
    """For stored numbers: the columns that the first rows show not to be empty."""
    if not columns:
        return {}
    numbers = ", ".join(f"string({sql.quoted(name)})" for name in columns)
    with reading(scan.name):
        rows = [row[0] for row in scan.records.selectExpr(f"array({numbers})").take(_FIRST_ROWS)]
    counts = {
        name: Counter(str(float(v)) if "E" in v else v for v in column if v not in (None, "NaN"))
        for name, column in zip(columns, zip(*rows, strict=True), strict=False)
    }
    return {name: values for name, values in counts.items() if values}


def take_sample(scan: Scan, columns: Sequence[str], missing: MissingValues) -> Sample:
    """One pass. Every row is as likely as any other, since a sorted table changes as it goes."""
    if not columns:
        return Sample({})
    size = max(_MIN_ROWS, min(MAX_ROWS, _MAX_CELLS // len(columns)))
    by_type: dict[DataType, list[str]] = defaultdict(list)
    for name in columns:
        by_type[scan.types[name]].append(name)
    cells = ", ".join(
        f"transform(array({', '.join(map(sql.quoted, names))}), "
        f"v -> left({sql.as_text('v', stored)}, {_VALUE_LENGTH}))"
        for stored, names in by_type.items()
    )
    # The rows with the lowest draws are the sample. A partition's n-th row has no chance with a
    # draw far above size / n, so most rows need not even be copied.
    position = F.monotonically_increasing_id() % _ROWS_PER_PARTITION
    draws = scan.records.withColumns({"_draw": F.rand(0), "_position": position})
    candidates = draws.where(F.col("_draw") * F.col("_position") < 1.2 * size)
    drawn = candidates.orderBy("_draw").limit(size)
    with reading(scan.name):
        # Gathering on an executor keeps each partition's candidates away from the driver.
        lines = drawn.agg(F.collect_list(F.expr(f"to_json(concat({cells}))"))).collect()[0][0]
    rows = [json.loads(line) for line in lines]
    counts = {name: Counter[str | None]() for name in columns}
    for name, column in zip(chain(*by_type.values()), zip(*rows, strict=True), strict=False):
        counts[name].update(column)
    listed = scan.missing_values(missing)
    values = {name: _filled(counts[name], listed[name]) for name in columns}
    words = {n: set(sql.NO_VALUE - {"", *listed[n]}) & counts[n].keys() for n in columns}
    for name in columns:
        # Beside true nulls it is no word for missing, even where it is the only level.
        if not scan.delimiter and set(counts[name]) == {None, "NA"} and words[name]:
            values[name]["NA"] = counts[name]["NA"]
    return Sample(values, len(rows), len(rows) < size, words)


def with_rare_values(
    sample: Sample, scan: Scan, columns: Sequence[str], missing: MissingValues
) -> Sample:
    """A column that the sample hardly shows may still be filled in hundreds of rows."""
    rare = [name for name in columns if sample.values[name].total() < _ENOUGH_VALUES]
    if sample.complete or not rare:
        return sample
    listed = scan.missing_values(missing)
    cells = ", ".join(
        f"left({sql.present(sql.quoted(n), scan.types[n], listed[n])}, {_VALUE_LENGTH})"
        for n in rare
    )
    filled = scan.records.where(" OR ".join(f"{sql.quoted(name)} IS NOT NULL" for name in rare))
    counts = filled.selectExpr(f"posexplode(array({cells}))").dropna().groupBy("pos", "col").count()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy(F.xxhash64("col")))
    size = min(_MIN_ROWS, _MAX_CELLS // len(rare))
    values = {name: Counter[str]() for name in rare}
    with reading(scan.name):
        rows = counts.withColumn("rank", rank).where(F.col("rank") <= size).collect()
    for position, value, count, _ in rows:
        values[rare[position]][value] = count
    return replace(sample, values=sample.values | values, _numbers={}, _dates={})


def _filled(counts: Counter[str | None], missing: Collection[str]) -> Counter[str]:
    words, numbers = {*sql.NO_VALUE, *missing}, set(sql.numbers_in(missing))
    values = Counter({v: n for v, n in counts.items() if v is not None and v not in words})
    for value in [v for v in values if numbers and numbers & set(sql.numbers_in([v]))]:
        del values[value]
    return values
