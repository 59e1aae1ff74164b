"""Bagged trees, each of which tries every column."""

from typing import ClassVar

from pydantic import Field

from fraud_spark.config.search import Range, Space
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Share, TrainingSet
from fraud_spark.models.learners.supervised.decision_tree import DecisionTree


class Bagging(DecisionTree):
    space: ClassVar[Space] = DecisionTree.space | {"subsample": Range(low=0.2, high=0.9)}

    n_estimators: int = Field(25, ge=1)
    max_depth: int = Field(10, ge=1, le=30)
    min_samples_leaf: int = Field(5, ge=1)
    subsample: Share | None = None

    def fit(self, training: TrainingSet) -> TreeModel:
        return self._grow(training, self.n_estimators, self.subsample, columns=1)
