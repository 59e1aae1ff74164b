"""Imputers that predict a missing value from the rest of its row."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field
from pyspark.sql import DataFrame

from fraud_spark.features.arrow import apply_transform
from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import numbers_of
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.inference.transforms.imputation import (
    GRID,
    MAX_Z_SCORE,
    Equation,
    IterativeImputerModel,
    KnnImputerModel,
    MultivariateImputerModel,
)

_RIDGE = 1.0
_POOL = 2000


class MultivariateImputer(Step):
    slot = "impute"

    flags: bool = True

    @abstractmethod
    def filler(
        self, standard: np.ndarray, seed: int, **shared: Any
    ) -> MultivariateImputerModel: ...

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        fitted_transform = self.learned(
            names, sample_of(rows, names).matrix if names else np.empty((1, 0)), seed
        )
        return FittedStage(fitted_transform, partial(apply_transform, apply=fitted_transform.apply))

    def learned(self, names: list[str], sample: np.ndarray, seed: int) -> MultivariateImputerModel:
        gaps = np.isnan(sample)
        values = np.where(gaps.all(axis=0), 0, sample.astype(float))
        medians, spreads = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
        spreads[spreads == 0] = 1
        partly = gaps.any(axis=0) & ~gaps.all(axis=0)
        return self.filler(
            ((values - medians) / spreads).clip(-MAX_Z_SCORE, MAX_Z_SCORE),
            seed,
            columns=names,
            medians=medians.tolist(),
            spreads=spreads.tolist(),
            flagged=[name for name, some in zip(names, partly, strict=True) if some and self.flags],
        )


class RegressionImputer(MultivariateImputer):
    predictors: int = Field(20, ge=1, le=200)

    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> IterativeImputerModel:
        equations = self._solved(np.nan_to_num(standard), np.isnan(standard), pooled=False)
        return IterativeImputerModel(equations=equations, **shared)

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


class PmmImputer(RegressionImputer):
    """Chained equations with predictive mean matching: every fill is a value that occurs."""

    rounds: int = Field(5, ge=1, le=50)
    donors: int = Field(10, ge=1, le=_POOL)
    draws: int = Field(9, ge=1, le=99)

    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> IterativeImputerModel:
        rows, gaps = np.nan_to_num(standard), np.isnan(standard)
        chain = {"donors": self.donors, "draws": self.draws, "seed": seed, **shared}
        for done in range(1, self.rounds + 1):
            filler = IterativeImputerModel(
                equations=self._solved(rows, gaps, pooled=True), rounds=done, **chain
            )
            rows = filler.completed(standard)
        return filler


class KnnImputer(MultivariateImputer):
    n_neighbors: int = Field(10, ge=1, le=1000)
    donors: int = Field(2000, ge=1, le=20_000)

    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> KnnImputerModel:
        drawn = np.rint(np.random.default_rng(seed).permutation(standard)[: self.donors] * GRID)
        donors = np.where(np.isnan(drawn), np.array(None), drawn).tolist()
        return KnnImputerModel(neighbours=self.n_neighbors, donors=donors, **shared)
