"""Imputers that predict a missing value from the rest of its row."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field
from pyspark.sql import DataFrame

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
    def _model(
        self, standard: np.ndarray, seed: int, **shared: Any
    ) -> MultivariateImputerModel: ...

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        sample = sample_of(rows, names).matrix if names else np.empty((1, 0))
        return FittedStage(self.fit_sample(names, sample, seed))

    def fit_sample(
        self, names: list[str], sample: np.ndarray, seed: int
    ) -> MultivariateImputerModel:
        missing = np.isnan(sample)
        values = np.where(missing.all(axis=0), 0, sample.astype(float))
        medians, spreads = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
        spreads[spreads == 0] = 1
        incomplete = missing.any(axis=0) & ~missing.all(axis=0)
        return self._model(
            ((values - medians) / spreads).clip(-MAX_Z_SCORE, MAX_Z_SCORE),
            seed,
            columns=names,
            medians=medians.tolist(),
            spreads=spreads.tolist(),
            flagged=[
                name for name, flag in zip(names, incomplete, strict=True) if flag and self.flags
            ],
        )


class RegressionImputer(MultivariateImputer):
    predictors: int = Field(20, ge=1, le=200)

    def _model(self, standard: np.ndarray, seed: int, **shared: Any) -> IterativeImputerModel:
        equations = self._solve(np.nan_to_num(standard), np.isnan(standard), pooled=False)
        return IterativeImputerModel(equations=equations, **shared)

    def _solve(self, rows: np.ndarray, missing: np.ndarray, pooled: bool) -> list[Equation]:
        """An equation for each incomplete column, on the columns most correlated with it."""
        equations = []
        for target in np.flatnonzero(missing.any(axis=0)).tolist():
            known = rows[~missing[:, target]]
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

    def _model(self, standard: np.ndarray, seed: int, **shared: Any) -> IterativeImputerModel:
        rows, missing = np.nan_to_num(standard), np.isnan(standard)
        chain = {"donors": self.donors, "draws": self.draws, "seed": seed, **shared}
        for rounds in range(1, self.rounds + 1):
            model = IterativeImputerModel(
                equations=self._solve(rows, missing, pooled=True), rounds=rounds, **chain
            )
            rows = model.impute(standard)
        return model


class KnnImputer(MultivariateImputer):
    n_neighbors: int = Field(10, ge=1, le=1000)
    donors: int = Field(2000, ge=1, le=20_000)

    def _model(self, standard: np.ndarray, seed: int, **shared: Any) -> KnnImputerModel:
        drawn = np.rint(np.random.default_rng(seed).permutation(standard)[: self.donors] * GRID)
        donors = np.where(np.isnan(drawn), np.array(None), drawn).tolist()
        return KnnImputerModel(neighbours=self.n_neighbors, donors=donors, **shared)
