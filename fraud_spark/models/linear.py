"""Models whose margin is a weighted sum of the features."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from pyspark.ml import classification
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.search import Range, Space
from fraud_spark.features.discriminant import Discriminant
from fraud_spark.features.steps import DENSE
from fraud_spark.features.steps.base import Step
from fraud_spark.features.steps.resampling import weighted
from fraud_spark.models.base import Learner, Margin, Predictor, Training, softened
from fraud_spark.names import FIT_WEIGHT, LABEL, VECTOR

MOST_RARE_WEIGHT = 100
"""More than this, and the riskiest rows are ranked worse."""


class Linear(Predictor):
    """A gap adds nothing."""

    kind: Literal["linear"] = "linear"
    intercept: float
    coefficients: list[float]
    soften: bool = False

    @classmethod
    def of(cls, model: Any) -> "Linear":
        return cls(intercept=model.intercept, coefficients=model.coefficients.toArray().tolist())

    def load(self) -> Margin:
        coefficients = np.array(self.coefficients)

        def margin(matrix: np.ndarray) -> np.ndarray:
            total = matrix @ coefficients
            if (gappy := np.isnan(total)).any():
                total[gappy] = np.nan_to_num(matrix[gappy]) @ coefficients
            return softened(total + self.intercept) if self.soften else total + self.intercept

        return margin

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        coefficients = np.array(self.coefficients)
        return lambda matrix: (np.nan_to_num(matrix) - np.nan_to_num(usual)) * coefficients


class OnScaledNumbers(Learner):
    def default_steps(self) -> Sequence[Step]:
        return DENSE


class LogisticRegression(OnScaledNumbers):
    """`C` and `l1_ratio` mean what they do in scikit-learn."""

    space: ClassVar[Space] = {
        "C": Range(low=0.001, high=100, log=True),
        "l1_ratio": Range(low=0, high=1),
    }

    C: float = Field(0.05, gt=0)
    l1_ratio: float = Field(0, ge=0, le=1)
    max_iter: int = Field(100, ge=1)
    tol: float = Field(1e-5, gt=0)

    def fit(self, training: Training) -> Linear:
        regression = classification.LogisticRegression(
            **training.columns,
            family="binomial",
            regParam=1 / (self.C * training.weight),
            elasticNetParam=self.l1_ratio,
            maxIter=self.max_iter,
            tol=self.tol,
            standardization=False,
        )
        return Linear.of(regression.fit(training.vectors))


class LinearSvm(OnScaledNumbers):
    space: ClassVar[Space] = {"C": Range(low=0.001, high=100, log=True)}

    C: float = Field(1, gt=0)
    max_iter: int = Field(50, ge=1)
    tol: float = Field(1e-5, gt=0)
    rare_weight: float | None = Field(None, ge=1)
    """Where the classes overlap, the best plane for a rare one calls every row good, and ranks
    nothing. So by default the rarer class is weighed up towards the other."""

    def fit(self, training: Training) -> Predictor:
        return self._plane(training.vectors, training)

    def _plane(self, vectors: DataFrame, training: Training) -> Linear:
        rarer = min(training.rate, 1 - training.rate)
        times = self.rare_weight or min(MOST_RARE_WEIGHT, (1 - rarer) / rarer)
        factor = F.when(F.col(LABEL) == int(training.rate <= 0.5), times).otherwise(1.0)
        svm = classification.LinearSVC(
            featuresCol=VECTOR,
            labelCol=LABEL,
            weightCol=FIT_WEIGHT,
            regParam=1 / (self.C * training.weight * (1 + rarer * (times - 1))),
            maxIter=self.max_iter,
            tol=self.tol,
            standardization=False,
        )
        return Linear.of(svm.fit(weighted(vectors, factor)))


class LinearDiscriminant(OnScaledNumbers):
    shrinkage: float = Field(1e-4, ge=0, le=1)

    def fit(self, training: Training) -> Linear:
        found = Discriminant.of(training.blocks.only(fitting=True), self.shrinkage)
        return Linear(intercept=found.offset, coefficients=found.direction.tolist(), soften=True)
