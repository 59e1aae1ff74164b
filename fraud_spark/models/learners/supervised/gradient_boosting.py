"""Spark ML's gradient-boosted trees."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field
from pyspark.ml.classification import GBTClassifier

from fraud_spark.config.search import Range, Space
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.kinds import FOR_TREES
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Learner, Share, TrainingSet
from fraud_spark.models.trees.spark_ml import to_booster
from fraud_spark.names import SAMPLED

MAX_TREES = 200
"""Each tree lengthens the lineage of the rows, which only a checkpoint folder could cut."""


class GradientBoosting(Learner):
    space: ClassVar[Space] = {
        "learning_rate": Range(low=0.05, high=0.6, log=True),
        "max_depth": Range(low=2, high=6),
        "min_samples_leaf": Range(low=5, high=200, log=True),
        "max_features": Range(low=0.2, high=1),
    }

    n_estimators: int = Field(30, ge=1, le=MAX_TREES)
    learning_rate: Share = 0.2
    max_depth: int = Field(4, ge=1, le=30)
    min_samples_leaf: int = Field(20, ge=1)
    max_features: Share = 0.5
    subsample: Share = 1
    max_bin: int = Field(256, ge=2)

    def default_steps(self) -> Sequence[Step]:
        return (Imputer(), *FOR_TREES)

    def fit(self, training: TrainingSet) -> TreeModel:
        model = GBTClassifier(
            **training.columns,
            maxIter=self.n_estimators,
            stepSize=self.learning_rate,
            maxDepth=self.max_depth,
            minInstancesPerNode=self.min_samples_leaf,
            featureSubsetStrategy="all" if self.max_features == 1 else str(self.max_features),
            subsamplingRate=self.subsample,
            maxBins=self.max_bin,
            seed=training.seed,
        ).fit(training.vectors)
        # Its trees add up to half the log-odds.
        weights = [2 * weight for weight in model.treeWeights]
        return TreeModel.of(to_booster(model, weights, training.vectors.where(SAMPLED)), "log_odds")
