"""The radial basis function kernel, and an SVM on landmark rows."""

from typing import ClassVar, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor


def squared_distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = (rows**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return np.maximum(squares - 2 * rows @ centres.T, 0)


def rbf_kernel(rows: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    return np.exp(-gamma * squared_distances(rows, centres))


class RbfSvmModel(Predictor):
    precision: ClassVar[type] = np.float64
    unit: ClassVar[str] = "margins"

    kind: Literal["landmarks"] = "landmarks"
    landmarks: list[list[float]]
    gamma: float
    pull: list[float]
    intercept: float

    def load(self) -> Margin:
        landmarks, pull = np.array(self.landmarks), np.array(self.pull)
        return lambda matrix: rbf_kernel(matrix, landmarks, self.gamma) @ pull + self.intercept
