"""Fills a gap with the mean of the nearest training rows that have the value."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from fraud_spark.features.steps.filling import Filler, Filling

GRID = 1024
"""Values are whole multiples of 1/GRID standard deviations. Distances are then exact in any order
of summing, so equally near donors are chosen alike whichever rows share a batch."""
_WORKING_MEGABYTES = 32


class Donors(Filler):
    kind: Literal["knn_impute"] = "knn_impute"
    neighbours: int
    donors: list[list[int | None]]

    @cached_property
    def _imputer(self) -> Any:
        from sklearn.impute import KNNImputer

        imputer = KNNImputer(n_neighbors=self.neighbours, keep_empty_features=True)
        return imputer.fit(np.array(self.donors, float))

    def completed(self, standard: np.ndarray) -> np.ndarray:
        from sklearn import config_context

        with config_context(working_memory=_WORKING_MEGABYTES):
            return self._imputer.transform(np.rint(standard * GRID)) / GRID


class KnnImpute(Filling):
    n_neighbors: int = Field(10, ge=1, le=1000)
    donors: int = Field(2000, ge=1, le=20_000)

    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> Donors:
        drawn = np.rint(np.random.default_rng(seed).permutation(standard)[: self.donors] * GRID)
        donors = np.where(np.isnan(drawn), np.array(None), drawn).tolist()
        return Donors(neighbours=self.n_neighbors, donors=donors, **shared)
