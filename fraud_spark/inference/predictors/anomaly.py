"""Models that say how far a row is from what they would have expected."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor
from fraud_spark.inference.predictors.rbf_svm import squared_distances
from fraud_spark.inference.transforms.autoencoder import AutoencoderNetwork
from fraud_spark.inference.transforms.reduction import PcaModel

EPSILON = 1e-6


class ReconstructionModel(Predictor):
    """The margin is the logarithm of a row's squared errors, added up."""

    precision: ClassVar[type] = np.float64
    unit: ClassVar[str] = "squared error"

    @abstractmethod
    def errors(self, matrix: np.ndarray) -> np.ndarray: ...

    def load(self) -> Margin:
        return lambda matrix: np.log((self.errors(matrix) ** 2).sum(axis=1) + EPSILON)

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda matrix: self.errors(matrix) ** 2


class KMeansModel(ReconstructionModel):
    kind: Literal["centres"] = "centres"
    centres: list[list[float]]

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        centres = np.array(self.centres)
        return matrix - centres[squared_distances(matrix, centres).argmin(axis=1)]


class PcaErrorModel(ReconstructionModel):
    kind: Literal["projection"] = "projection"
    components: PcaModel

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        return matrix - self.components.restored(matrix)


class AutoencoderErrorModel(ReconstructionModel):
    kind: Literal["bottleneck"] = "bottleneck"
    network: AutoencoderNetwork

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        return self.network.errors(matrix)


class ResidualModel(Predictor):
    """`matrix @ coefficients + intercept` is the residual, in its standard deviations."""

    precision: ClassVar[type] = np.float64
    unit: ClassVar[str] = "standard deviations of the residual"

    kind: Literal["residual"] = "residual"
    intercept: float
    coefficients: list[float]

    def load(self) -> Margin:
        return lambda matrix: 2 * np.log1p(np.abs(self._residual(matrix)))

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda matrix: (
            np.sign(self._residual(matrix))[:, None] * (matrix - usual) * self.coefficients
        )

    def _residual(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ np.array(self.coefficients) + self.intercept
