"""Labelled rows counted by position: their time or, with no time column, a hash of their id.

Every cut is chosen on the driver from these counts. So the sizes are exact, and no cut depends on
partitioning.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.periods import Span
from fraud_spark.names import ID, LABEL, TIME

BUCKETS = 4_096
_HOUR = 3_600_000_000


@dataclass(frozen=True)
class ClassCounts:
    rows: int
    bad: int

    @classmethod
    def of(cls, counts: pd.DataFrame) -> "ClassCounts":
        return cls(int(counts["rows"].sum()), int(counts["rows"] @ counts["label"]))

    @property
    def minority(self) -> int:
        return min(self.bad, self.rows - self.bad)

    def __sub__(self, other: "ClassCounts") -> "ClassCounts":
        return ClassCounts(self.rows - other.rows, self.bad - other.bad)

    def __str__(self) -> str:
        return f"{self.rows:,} rows ({self.bad:,} bad)"


def count_by_time(rows: DataFrame, extent: tuple[int, int], edges: list[int]) -> pd.DataFrame:
    """No bucket straddles one of `edges`."""
    position, width = F.unix_micros(TIME), max(1, min(_HOUR, (extent[1] - extent[0]) // BUCKETS))
    return count_by_bucket(
        rows, position, F.floor(position / width), *(position >= e for e in edges)
    )


def hash_bucket(seed: int) -> Column:
    return F.pmod(F.xxhash64(F.lit("split"), F.lit(seed), ID), F.lit(BUCKETS))


def count_by_bucket(rows: DataFrame, position: Column, *bucket: Column) -> pd.DataFrame:
    """Labelled rows by bucket and class, each with its bucket's first and last position."""
    keys = [key.alias(f"key{number}") for number, key in enumerate(bucket)]
    counts: pd.DataFrame = (
        rows.where(F.col(LABEL).isNotNull())
        .groupBy(*keys, F.col(LABEL).alias("label"))
        .agg(
            F.count("*").alias("rows"),
            F.min(position).alias("first"),
            F.max(position).alias("last"),
        )
        .toPandas()
    )
    buckets = counts.groupby([f"key{number}" for number in range(len(keys))])
    counts = counts.assign(
        first=buckets["first"].transform("min"), last=buckets["last"].transform("max")
    )
    return counts.sort_values(["first", "label"], ignore_index=True)


def shares(counts: pd.DataFrame, by_class: bool = False, of_label: int | None = None) -> pd.Series:
    """The share of the rows, or of one class, that come before the middle of each bucket."""
    rows = counts["rows"] if of_label is None else counts["rows"] * (counts["label"] == of_label)
    group = counts["label"] if by_class else np.zeros(len(counts))
    buckets = rows.groupby([group, counts["first"]])
    through = rows.groupby(group).cumsum().groupby([group, counts["first"]]).transform("max")
    return (through - buckets.transform("sum") / 2) / rows.groupby(group).transform("sum")


def between(counts: pd.DataFrame, span: Span) -> pd.DataFrame:
    start, until = span
    low, high = -np.inf if start is None else start, np.inf if until is None else until
    return counts[counts["first"].between(low, high, "left")]


def within(position: Column, counts: pd.DataFrame) -> Column:
    if counts.empty:
        return F.lit(False)
    return position.between(int(counts["first"].min()), int(counts["last"].max()))


def from_on(position: Column, counts: pd.DataFrame, by_class: bool) -> Column:
    """True from the first position in `counts` on."""
    if by_class:
        bad, good = (from_on(position, counts[counts["label"] == c], False) for c in (1, 0))
        return F.when(F.col(LABEL) == 1, bad).otherwise(good)
    return position >= int(counts["first"].min()) if len(counts) else F.lit(False)
