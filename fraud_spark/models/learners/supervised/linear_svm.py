"""Spark ML's linear support vector machine."""

from typing import ClassVar

from pydantic import Field
from pyspark.ml import classification
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.search import Range, Space
from fraud_spark.features.preprocessing.resampling import weighted
from fraud_spark.inference.predictors.base import Predictor
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.models.learners.base import DenseLearner, TrainingSet
from fraud_spark.names import FIT_WEIGHT, LABEL, VECTOR

MAX_RARE_WEIGHT = 100
"""More than this, and the riskiest rows are ranked worse."""


class LinearSvm(DenseLearner):
    space: ClassVar[Space] = {"C": Range(low=0.001, high=100, log=True)}

    C: float = Field(1, gt=0)
    max_iter: int = Field(50, ge=1)
    tol: float = Field(1e-5, gt=0)
    rare_weight: float | None = Field(None, ge=1)
    """Where the classes overlap, the best plane for a rare one calls every row good, and ranks
    nothing. So by default the minority class is weighted up towards the other."""

    def fit(self, training: TrainingSet) -> Predictor:
        return self._fit_plane(training.vectors, training)

    def _fit_plane(self, vectors: DataFrame, training: TrainingSet) -> LinearModel:
        minority = min(training.rate, 1 - training.rate)
        times = self.rare_weight or min(MAX_RARE_WEIGHT, (1 - minority) / minority)
        factor = F.when(F.col(LABEL) == int(training.rate <= 0.5), times).otherwise(1.0)
        svm = classification.LinearSVC(
            featuresCol=VECTOR,
            labelCol=LABEL,
            weightCol=FIT_WEIGHT,
            regParam=1 / (self.C * training.weight * (1 + minority * (times - 1))),
            maxIter=self.max_iter,
            tol=self.tol,
            standardization=False,
        )
        return LinearModel.of(svm.fit(weighted(vectors, factor)))
