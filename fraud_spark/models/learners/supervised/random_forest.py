"""A random forest."""

from typing import ClassVar

from pydantic import Field

from fraud_spark.config.search import Range, Space
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Share, TrainingSet
from fraud_spark.models.learners.supervised.bagging import Bagging


class RandomForest(Bagging):
    space: ClassVar[Space] = Bagging.space | {"max_features": Range(low=0.1, high=0.8)}

    n_estimators: int = Field(100, ge=1)
    max_features: Share = 0.25

    def fit(self, training: TrainingSet) -> TreeModel:
        return self._grow(training, self.n_estimators, self.subsample, self.max_features)
