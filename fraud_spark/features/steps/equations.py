"""Fills a gap by regression on the rest of its row: once, or in a chain with matching."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from fraud_spark.features.steps.filling import Filler, Filling

_RIDGE = 1.0
_POOL = 2000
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

    def predicted(self, rows: np.ndarray) -> np.ndarray:
        # Term by term: a matrix product rounds differently in batches of different sizes.
        total = np.full(len(rows), self.intercept)
        for column, slope in zip(self.predictors, self.slopes, strict=True):
            total += slope * rows[:, column]
        return total

    def matched(self, rows: np.ndarray, keys: np.ndarray, donors: int, draws: int) -> np.ndarray:
        """The middle of some draws among the true values whose predictions lie nearest."""
        predictions, values = self._pool
        donors = min(donors, len(values))
        first = np.searchsorted(predictions, self.predicted(rows)) - donors // 2
        dice = _mixed(keys[:, None] + np.arange(draws, dtype=np.uint64)) % np.uint64(donors)
        drawn = values[first.clip(0, len(values) - donors)[:, None] + dice.astype(int)]
        return np.sort(drawn, axis=1)[:, draws // 2]


class Equations(Filler):
    kind: Literal["equations"] = "equations"
    equations: list[Equation]
    rounds: int = 1
    donors: int = 0
    draws: int = 1
    seed: int = 0

    def completed(self, standard: np.ndarray) -> np.ndarray:
        gaps, rows = np.isnan(standard), np.nan_to_num(standard)
        # Chance comes from the row's own values, so that it is the same in any partition.
        keys = np.full(len(rows), self.seed, np.uint64)
        for column in rows.T if self.donors else ():
            keys = _mixed(keys ^ column.astype(np.float32).view(np.uint32))
        for equation in self.equations * self.rounds:
            wanted, keys = gaps[:, equation.target], _mixed(keys)
            rows[wanted, equation.target] = (
                equation.matched(rows[wanted], keys[wanted], self.donors, self.draws)
                if self.donors
                else equation.predicted(rows[wanted])
            )
        return rows


class RegressionImpute(Filling):
    predictors: int = Field(20, ge=1, le=200)

    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> Equations:
        equations = self._solved(np.nan_to_num(standard), np.isnan(standard), pooled=False)
        return Equations(equations=equations, **shared)

    def _solved(self, rows: np.ndarray, gaps: np.ndarray, pooled: bool) -> list[Equation]:
        """An equation for each column that has gaps, on the columns most correlated with it."""
        equations = []
        for target in np.flatnonzero(gaps.any(axis=0)).tolist():
            known = rows[~gaps[:, target]]
            means, values = known.mean(axis=0), known[:, target]
            centred = known - means
            strength = np.abs(centred.T @ values) / (np.linalg.norm(centred, axis=0) + 1e-9)
            ranked = np.argsort(-strength, kind="stable")
            chosen = ranked[ranked != target][: self.predictors]
            design = centred[:, chosen]
            normal = design.T @ design + _RIDGE * np.eye(len(chosen))
            slopes = np.linalg.solve(normal, design.T @ values)
            pairs = np.column_stack([design @ slopes + means[target], values])[: _POOL * pooled]
            equations.append(
                Equation(
                    target=target,
                    predictors=chosen.tolist(),
                    slopes=slopes.tolist(),
                    intercept=means[target] - means[chosen] @ slopes,
                    pool=pairs[np.argsort(pairs[:, 0], kind="stable")].tolist(),
                )
            )
        return equations


class PmmImpute(RegressionImpute):
    """Chained equations with predictive mean matching: every fill is a value that occurs."""

    rounds: int = Field(5, ge=1, le=50)
    donors: int = Field(10, ge=1, le=_POOL)
    draws: int = Field(9, ge=1, le=99)

    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> Equations:
        rows, gaps = np.nan_to_num(standard), np.isnan(standard)
        chain = {"donors": self.donors, "draws": self.draws, "seed": seed, **shared}
        for done in range(1, self.rounds + 1):
            filler = Equations(
                equations=self._solved(rows, gaps, pooled=True), rounds=done, **chain
            )
            rows = filler.completed(standard)
        return filler


def _mixed(keys: np.ndarray) -> np.ndarray:
    keys = (keys + np.uint64(1)) * _ODD
    return keys ^ (keys >> np.uint64(29))
