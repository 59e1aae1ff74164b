"""Fitted transforms that leave fewer columns."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from fraud_spark.inference.transforms.autoencoder import AutoencoderNetwork
from fraud_spark.inference.transforms.base import FittedTransform
from fraud_spark.inference.transforms.batch import FeatureBatch, component_batch


class EncoderModel(FittedTransform):
    kind: Literal["autoencoder"] = "autoencoder"
    network: AutoencoderNetwork

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        return component_batch(batch.size, "code", self.network.code(batch.matrix(float)))


class LdaModel(FittedTransform):
    kind: Literal["lda"] = "lda"
    direction: list[float]

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        projection = batch.matrix(np.float64) @ np.array(self.direction)[:, None]
        return component_batch(batch.size, "lda", projection)


class PcaModel(FittedTransform):
    kind: Literal["pca"] = "pca"
    means: list[float]
    loadings: list[list[float]]
    explained_variance: list[float]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.means), np.array(self.loadings)

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        means, loadings = self._arrays
        return FeatureBatch(batch.size, {}, {}, (batch.matrix(np.float64) - means) @ loadings, None)

    def restored(self, matrix: np.ndarray) -> np.ndarray:
        """What is left of each row once it has been reduced."""
        means, loadings = self._arrays
        return (matrix - means) @ loadings @ loadings.T + means


class SelectorModel(FittedTransform):
    """Tentative columns are kept."""

    kind: Literal["selection"] = "selection"
    method: str
    confirmed: list[str]
    tentative: list[str] = Field(default_factory=list)
    rejected: dict[str, str]
    """Each with the column that it repeats, or else with nothing."""

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        return replace(
            batch,
            numbers={n: v for n, v in batch.numbers.items() if n not in self.rejected},
            categories={n: v for n, v in batch.categories.items() if n not in self.rejected},
        )
