"""Features that are looked up by a row's codes, in tables learned from the training rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from fraud_spark.inference.transforms.batch import FeatureBatch

MISSING_NUMBER = float(np.finfo(np.float32).min)
"""Stands for a missing code among numbers, as JSON has no NaN."""


class CodeFeature(BaseModel, frozen=True, extra="forbid"):
    """A code's or a pair's share of the rows, its bad rate, or a number over its mean there."""

    statistic: Literal["frequency", "rate", "to_usual"]
    codes: tuple[str, ...]
    of: str | None = None

    @property
    def name(self) -> str:
        return "__".join(filter(None, (*self.codes, self.of, self.statistic)))

    @property
    def sources(self) -> tuple[str, ...]:
        """The inputs that get the credit for it."""
        return (self.of,) if self.of else self.codes

    def phrase(self, noun: Callable[[str], str] = str) -> str:
        codes = " and ".join(map(noun, self.codes))
        if self.of:
            return f"{noun(self.of)} against this {codes}'s usual"
        measure = "share of" if self.statistic == "frequency" else "bad rate among"
        return f"the {measure} training rows with this {codes}"


class CodeTable(BaseModel, frozen=True, extra="forbid"):
    feature: CodeFeature
    keys: list[int]
    """Rising. See `combined`."""
    values: list[float]
    default: float
    """For a key that is rare or unseen."""

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.keys, np.int64), np.array([*self.values, self.default])

    def look_up(self, keys: np.ndarray) -> np.ndarray:
        known, values = self._arrays
        return values[sorted_positions(keys, known)]


class CodeFeaturesModel(BaseModel, frozen=True, extra="forbid"):
    texts: dict[str, list[str]]
    numbers: dict[str, list[float]]
    """These two have the common levels of each code. Those of a number rise."""
    tables: list[CodeTable]
    hidden: list[str]
    """Inputs that no predictor sees, for they only name an entity."""
    rows: int

    @property
    def features(self) -> list[CodeFeature]:
        return [table.feature for table in self.tables]

    def outputs(self, numbers: Sequence[str]) -> list[str]:
        """The numbers that a model with these inputs goes on with."""
        return [*(n for n in numbers if n not in self.hidden), *(f.name for f in self.features)]

    @cached_property
    def levels(self) -> dict[str, pa.Array | np.ndarray]:
        texts = {name: pa.array(levels, pa.string()) for name, levels in self.texts.items()}
        return texts | {name: np.array(levels, np.float32) for name, levels in self.numbers.items()}

    def keys(self, batch: FeatureBatch) -> list[np.ndarray]:
        """Each row's key in each table."""
        positions = code_positions(batch, self.levels)
        return [combined(feature.codes, positions, self.levels) for feature in self.features]

    def values(self, batch: FeatureBatch) -> dict[str, np.ndarray]:
        found = zip(self.tables, self.keys(batch), strict=True)
        return {t.feature.name: self.finish(t.feature, t.look_up(k), batch) for t, k in found}

    def finish(self, feature: CodeFeature, found: np.ndarray, batch: FeatureBatch) -> np.ndarray:
        """The feature, from what its table holds."""
        with np.errstate(all="ignore"):
            if feature.of:
                found = batch.numbers[feature.of] / found
            elif feature.statistic == "frequency":
                found = found / self.rows
            values = found.astype(np.float32)
        return np.where(np.isfinite(values), values, np.float32(np.nan))


def as_codes(numbers: np.ndarray) -> np.ndarray:
    return np.nan_to_num(numbers.astype(np.float32), nan=MISSING_NUMBER)


def code_positions(
    batch: FeatureBatch, levels: Mapping[str, pa.Array | np.ndarray]
) -> dict[str, np.ndarray]:
    """Where each value stands among its column's levels. Any other is one past the end."""
    return {
        name: sorted_positions(as_codes(batch.numbers[name]), known)
        if isinstance(known, np.ndarray)
        else batch.positions(name, known)
        for name, known in levels.items()
    }


def combined(
    codes: Sequence[str],
    positions: Mapping[str, np.ndarray],
    levels: Mapping[str, pa.Array | np.ndarray],
) -> np.ndarray:
    """One number for the positions of several codes, or -1 where any is unknown."""
    keys = np.zeros(len(positions[codes[0]]), np.int64)
    for name in codes:
        size, position = len(levels[name]), positions[name]
        keys = np.where((keys < 0) | (position == size), -1, keys * size + position)
    return keys


def sorted_positions(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    if not len(known):
        return np.zeros(len(values), int)
    nearest = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[nearest] == values, nearest, len(known))
