"""Spark ML's logistic regression."""

from typing import ClassVar

from pydantic import Field
from pyspark.ml import classification

from fraud_spark.config.search import Range, Space
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.models.learners.base import DenseLearner, TrainingSet


class LogisticRegression(DenseLearner):
    """`C` and `l1_ratio` mean what they do in scikit-learn."""

    space: ClassVar[Space] = {
        "C": Range(low=0.001, high=100, log=True),
        "l1_ratio": Range(low=0, high=1),
    }

    C: float = Field(0.05, gt=0)
    l1_ratio: float = Field(0, ge=0, le=1)
    max_iter: int = Field(100, ge=1)
    tol: float = Field(1e-5, gt=0)

    def fit(self, training: TrainingSet) -> LinearModel:
        regression = classification.LogisticRegression(
            **training.columns,
            family="binomial",
            regParam=1 / (self.C * training.weight),
            elasticNetParam=self.l1_ratio,
            maxIter=self.max_iter,
            tol=self.tol,
            standardization=False,
        )
        return LinearModel.of(regression.fit(training.vectors))
