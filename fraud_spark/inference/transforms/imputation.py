"""Fitted imputers."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from fraud_spark.inference.transforms.base import FittedTransform
from fraud_spark.inference.transforms.batch import FeatureBatch


class ImputerModel(FittedTransform):
    kind: Literal["impute"] = "impute"
    numbers: dict[str, float]
    categories: dict[str, str]
    flagged: list[str]

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        numbers = {
            name: np.where(np.isnan(values), np.float64(self.numbers[name]), values)
            for name, values in batch.numbers.items()
        }
        for name in self.flagged:
            numbers[f"{name}__missing"] = np.isnan(batch.numbers[name]).astype(float)
        filled = {name: batch.categories[name].fill_null(v) for name, v in self.categories.items()}
        return replace(batch, numbers=numbers, categories=batch.categories | filled)


MAX_Z_SCORE = 10.0
"""A value further than this many standard deviations from the median predicts as if it were not."""


class MultivariateImputerModel(FittedTransform):
    """Works on standardised columns, in which the median is 0."""

    columns: list[str]
    medians: list[float]
    spreads: list[float]
    flagged: list[str]

    @abstractmethod
    def impute(self, standard: np.ndarray) -> np.ndarray:
        """Fills every missing value. A row's result must not depend on the other rows."""

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        if not self.columns:
            return batch
        values = np.array([batch.numbers[name] for name in self.columns], float).T
        missing = np.isnan(values)
        if (incomplete := missing.any(axis=1)).any():
            medians, spreads = np.array(self.medians), np.array(self.spreads)
            rows = values[incomplete]
            imputed = self.impute(((rows - medians) / spreads).clip(-MAX_Z_SCORE, MAX_Z_SCORE))
            values[incomplete] = np.where(missing[incomplete], imputed * spreads + medians, rows)
        flags = {f"{n}__missing": np.isnan(batch.numbers[n]).astype(float) for n in self.flagged}
        return replace(batch, numbers=dict(zip(self.columns, values.T, strict=True)) | flags)


_ODD = np.uint64(0x9E3779B97F4A7C15)


class Equation(BaseModel, frozen=True):
    """Predicts column `target`. `pool` pairs some rows' predictions with their true values."""

    target: int
    predictors: list[int]
    slopes: list[float]
    intercept: float
    pool: list[tuple[float, float]] = []

    @cached_property
    def _pool(self) -> np.ndarray:
        return np.array(self.pool).T

    def predict(self, rows: np.ndarray) -> np.ndarray:
        # Term by term: a matrix product rounds differently in batches of different sizes.
        total = np.full(len(rows), self.intercept)
        for column, slope in zip(self.predictors, self.slopes, strict=True):
            total += slope * rows[:, column]
        return total

    def match(self, rows: np.ndarray, keys: np.ndarray, donors: int, draws: int) -> np.ndarray:
        """The middle of some draws among the true values whose predictions lie nearest."""
        predictions, values = self._pool
        donors = min(donors, len(values))
        first = np.searchsorted(predictions, self.predict(rows)) - donors // 2
        picks = _hash(keys[:, None] + np.arange(draws, dtype=np.uint64)) % np.uint64(donors)
        drawn = values[first.clip(0, len(values) - donors)[:, None] + picks.astype(int)]
        return np.sort(drawn, axis=1)[:, draws // 2]


class IterativeImputerModel(MultivariateImputerModel):
    kind: Literal["equations"] = "equations"
    equations: list[Equation]
    rounds: int = 1
    donors: int = 0
    draws: int = 1
    seed: int = 0

    def impute(self, standard: np.ndarray) -> np.ndarray:
        missing, rows = np.isnan(standard), np.nan_to_num(standard)
        # Randomness comes from the row's own values, so that it is the same in any partition.
        keys = np.full(len(rows), self.seed, np.uint64)
        for column in rows.T if self.donors else ():
            keys = _hash(keys ^ column.astype(np.float32).view(np.uint32))
        for equation in self.equations * self.rounds:
            wanted, keys = missing[:, equation.target], _hash(keys)
            rows[wanted, equation.target] = (
                equation.match(rows[wanted], keys[wanted], self.donors, self.draws)
                if self.donors
                else equation.predict(rows[wanted])
            )
        return rows


def _hash(keys: np.ndarray) -> np.ndarray:
    keys = (keys + np.uint64(1)) * _ODD
    return keys ^ (keys >> np.uint64(29))


GRID = 1024
"""Values are whole multiples of 1/GRID standard deviations. Distances are then exact in any order
of summing, so equally near donors are chosen alike whichever rows share a batch."""
_WORKING_MEGABYTES = 32


class KnnImputerModel(MultivariateImputerModel):
    kind: Literal["knn_impute"] = "knn_impute"
    neighbours: int
    donors: list[list[int | None]]

    @cached_property
    def _imputer(self) -> Any:
        from sklearn.impute import KNNImputer

        imputer = KNNImputer(n_neighbors=self.neighbours, keep_empty_features=True)
        return imputer.fit(np.array(self.donors, float))

    def impute(self, standard: np.ndarray) -> np.ndarray:
        from sklearn import config_context

        with config_context(working_memory=_WORKING_MEGABYTES):
            return self._imputer.transform(np.rint(standard * GRID)) / GRID
