"""Input that is plainly broken, as opposed to input that has drifted."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.parsing.sql import quoted
from fraud_spark.inference.bundle.training_profile import (
    CategoryProfile,
    TrainingProfile,
    size_quartiles,
)

MIN_ROWS = 50
"""Fewer rows than this can look like anything."""
_HEAD_CELLS = 200_000
_USUALLY_PRESENT = 0.5
_STILL_KNOWN = 0.1
_AMOUNT_FACTOR = 20
_CENTS = (70, 140)


def find_broken_columns(
    rows: DataFrame, profile: TrainingProfile, amount: str | None, original_names: Mapping[str, str]
) -> list[str]:
    """Of these model inputs, the first rows raise a suspicion and all must bear it out."""
    size = max(1_000, _HEAD_CELLS // max(1, len(rows.columns)))
    head: pd.DataFrame = rows.limit(size).toPandas()
    if len(head) < MIN_ROWS:
        return []
    return _lost_or_rescaled(rows, head, profile, amount, original_names) + [
        f'"{original_names.get(name, name)}" {problem}'
        for name, levels in profile.categories.items()
        if name in rows.columns and (problem := _recoded(rows, name, head[name], levels))
    ]


def usually_filled(rows: DataFrame, columns: Sequence[str]) -> list[str]:
    """For the columns that only rules or aggregates read, which have no profile."""
    size, filled = _count_filled(rows, columns)
    return [name for name in columns if filled[name] > _USUALLY_PRESENT * size]


def find_emptied_columns(
    rows: DataFrame, columns: Sequence[str], original_names: Mapping[str, str]
) -> list[str]:
    size, filled = _count_filled(rows, columns)
    return [
        f'"{original_names.get(name, name)}" is empty in every row, but was filled in most of the '
        "training rows"
        for name in columns
        if size >= MIN_ROWS and not filled[name]
    ]


def _count_filled(rows: DataFrame, columns: Sequence[str]) -> tuple[int, dict[str, int]]:
    if not columns:
        return 0, {}
    counts = (f"count_if(string({quoted(name)}) != 'NaN')" for name in columns)
    size, *filled = rows.selectExpr("count(*)", *counts).collect()[0]
    return size, dict(zip(columns, filled, strict=True))


def _recoded(rows: DataFrame, name: str, head: pd.Series, profile: CategoryProfile) -> str | None:
    """Hardly any value is one of those that most training rows had."""
    present = pa.array(head.dropna(), pa.string())
    usual = sum(profile.shares[:-2]) / (sum(profile.shares[:-1]) or 1)
    known = np.count_nonzero(profile.bins(present) < len(profile.levels))
    if usual * len(present) < MIN_ROWS / 2 or known > _STILL_KNOWN * usual * len(present):
        return None
    is_known = F.lower(name).isin([level.lower() for level in profile.levels])
    known, filled = rows.agg(F.count_if(is_known), F.count(name)).collect()[0]
    if known > _STILL_KNOWN * usual * filled:
        return None
    return (
        f"has values that training never saw in {1 - known / filled:.0%} of its rows, where "
        f"{1 - usual:.0%} are expected"
    )


def _lost_or_rescaled(
    rows: DataFrame,
    head: pd.DataFrame,
    profile: TrainingProfile,
    amount: str | None,
    original_names: Mapping[str, str],
) -> list[str]:
    columns = profile.columns

    def is_suspect(name: str) -> bool:
        if head[name].isna().all() and columns[name].shares[-1] < _USUALLY_PRESENT:
            return True
        return name in profile.numbers and bool(
            factor_of(name, size_quartiles(head[name].to_numpy(float)))
        )

    def factor_of(name: str, quartiles: list[float]) -> float | None:
        return _factor(quartiles, profile.numbers[name].sizes, name == amount)

    suspects = [*filter(is_suspect, rows.columns)]
    numbers = [name for name in suspects if name in profile.numbers]
    if not suspects:
        return []
    sizes = (
        F.percentile_approx(F.when(F.col(n) != 0, F.abs(n)), [0.25, 0.5, 0.75], 1000)
        for n in numbers
    )
    whole = rows.agg(*map(F.count, suspects), *sizes).collect()[0]
    quartiles = dict(zip(numbers, whole[len(suspects) :], strict=True))
    problems = []
    for name, present in zip(suspects, whole, strict=False):
        column = f'"{original_names.get(name, name)}"'
        if not present:
            problems.append(
                f"{column} is empty in every row, but was filled in "
                f"{1 - columns[name].shares[-1]:.0%} of the training rows"
            )
        elif name in quartiles and (factor := factor_of(name, quartiles[name] or [])):
            problems.append(
                f"{column} is {factor:.3g} times its size in training, as if its unit had changed"
            )
    return problems


def _factor(current: list[float], training: list[float], is_amount: bool) -> float | None:
    """All three quartiles must have moved: far for the amount, by about 100 for another number."""
    if not (current and training):
        return None
    ratios = np.array(current) / np.array(training)
    low, high = (_AMOUNT_FACTOR, np.inf) if is_amount else _CENTS
    moved = any(((low <= way) & (way <= high)).all() for way in (ratios, 1 / ratios))
    return float(ratios[1]) if moved else None
