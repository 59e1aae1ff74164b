"""Logistic regression through Spark ML."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field
from pyspark.ml import classification

from fraud_spark import session
from fraud_spark.features.columns import numbers_of, packed
from fraud_spark.features.steps import DENSE
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner, Margin, Predictor, Training
from fraud_spark.names import FITTING, LABEL, VECTOR


class Linear(Predictor):
    kind: Literal["linear"] = "linear"
    intercept: float
    coefficients: list[float]

    def load(self) -> Margin:
        coefficients = np.array(self.coefficients)
        return lambda matrix: matrix @ coefficients + self.intercept

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        coefficients = np.array(self.coefficients)
        return lambda matrix: (matrix - usual) * coefficients


class LogisticRegression(Learner):
    """`C` and `l1_ratio` mean what they do in scikit-learn."""

    C: float = Field(0.05, gt=0)
    l1_ratio: float = Field(0, ge=0, le=1)
    max_iter: int = Field(100, ge=1)
    tol: float = Field(1e-5, gt=0)

    def default_steps(self) -> Sequence[Step]:
        return DENSE

    def fit(self, training: Training) -> Linear:
        rows = packed(training.rows.where(FITTING), numbers_of(training.rows))
        # Each iteration is a Spark job, and would otherwise ship the whole preparation with it.
        rows = session.materialised(rows.select(LABEL, VECTOR))
        model = classification.LogisticRegression(
            featuresCol=VECTOR,
            labelCol=LABEL,
            family="binomial",
            regParam=1 / (self.C * training.size),
            elasticNetParam=self.l1_ratio,
            maxIter=self.max_iter,
            tol=self.tol,
            standardization=False,
        ).fit(rows)
        return Linear(intercept=model.intercept, coefficients=model.coefficients.toArray().tolist())
