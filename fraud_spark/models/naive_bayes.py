"""Spark ML's Gaussian naive Bayes."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from pyspark.ml import classification

from fraud_spark.models.base import Margin, Predictor, Training, softened
from fraud_spark.models.linear import OnScaledNumbers


class Gaussians(Predictor):
    """`means` and `variances` have a row for the good class and one for the bad."""

    precision: ClassVar[type] = np.float64

    kind: Literal["gaussians"] = "gaussians"
    prior: float
    means: list[list[float]]
    variances: list[list[float]]

    def load(self) -> Margin:
        return lambda matrix: softened(self._evidence(matrix).sum(axis=1) + self.prior)

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda matrix: self._evidence(matrix) - self._evidence(usual)

    def _evidence(self, matrix: np.ndarray) -> np.ndarray:
        good, bad = (
            np.log(variance) + (matrix - mean) ** 2 / variance
            for mean, variance in zip(np.array(self.means), np.array(self.variances), strict=True)
        )
        return (good - bad) / 2


class NaiveBayes(OnScaledNumbers):
    var_smoothing: float = Field(0.01, ge=0)
    """Added to each variance. A level that no bad row has would otherwise outvote all the rest."""

    def fit(self, training: Training) -> Gaussians:
        bayes = classification.NaiveBayes(**training.columns, modelType="gaussian")
        model = bayes.fit(training.vectors)
        return Gaussians(
            prior=model.pi[1] - model.pi[0],
            means=model.theta.toArray().tolist(),
            variances=(model.sigma.toArray() + self.var_smoothing).tolist(),
        )
