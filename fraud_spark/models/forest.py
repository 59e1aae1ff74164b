"""A random forest, bagged trees or one tree, grown by XGBoost's forest mode or by Spark ML.

Both regress on the 0/1 label. That makes the splits of the Gini criterion, and leaves that hold
the share of bad rows.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator
from pyspark.ml.regression import RandomForestRegressor

from fraud_spark.config.search import Range, Space
from fraud_spark.features.steps import FOR_TREES, Impute
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner, Share, Training
from fraud_spark.models.boosters import Boost, bins_for
from fraud_spark.models.spark_trees import rewritten
from fraud_spark.models.trees import Trees
from fraud_spark.names import SAMPLED

BOOTSTRAP_SHARE = 0.632
"""The share of distinct rows in a bootstrap sample. XGBoost only draws without replacement."""


class DecisionTree(Learner):
    space: ClassVar[Space] = {
        "max_depth": Range(low=3, high=14),
        "min_samples_leaf": Range(low=1, high=200, log=True),
    }

    engine: Literal["xgboost", "spark"] = "xgboost"
    device: Literal["cpu", "cuda"] = "cpu"
    max_depth: int = Field(6, ge=1, le=30)
    min_samples_leaf: int = Field(20, ge=1)
    max_bin: int | None = Field(None, ge=2)

    @model_validator(mode="after")
    def _engine_has_the_device(self) -> Self:
        if self.uses_gpu and self.engine == "spark":
            raise ValueError("`engine: spark` cannot use a GPU. Remove `device` or `engine`.")
        return self

    @property
    def uses_barrier(self) -> bool:
        return self.engine == "xgboost"

    @property
    def uses_gpu(self) -> bool:
        return self.device == "cuda"

    def default_steps(self) -> Sequence[Step]:
        return FOR_TREES if self.engine == "xgboost" else (Impute(), *FOR_TREES)

    def fit(self, training: Training) -> Trees:
        return self._grown(training, trees=1, rows=1, columns=1)

    def _grown(self, training: Training, trees: int, rows: float | None, columns: float) -> Trees:
        bins = self.max_bin or bins_for(training, balanced=self.engine == "xgboost")
        if self.engine == "spark":
            forest = RandomForestRegressor(
                **training.columns,
                numTrees=trees,
                bootstrap=trees > 1,
                maxDepth=self.max_depth,
                minInstancesPerNode=self.min_samples_leaf,
                featureSubsetStrategy="all" if columns == 1 else str(columns),
                subsamplingRate=rows or 1,
                maxBins=bins,
                seed=training.seed,
            ).fit(training.vectors)
            sample = training.vectors.where(SAMPLED)
            return Trees.of(rewritten(forest, [1 / trees] * trees, sample), "probability")
        params = {
            "objective": "reg:squarederror",
            "learning_rate": 1,
            "num_parallel_tree": trees,
            "max_depth": self.max_depth,
            "min_child_weight": self.min_samples_leaf,
            "colsample_bynode": columns,
            "subsample": rows or BOOTSTRAP_SHARE,
            "max_bin": bins,
            "reg_lambda": 1,
            "base_score": training.rate,
            "device": self.device,
        }
        return Trees.of(Boost(params, rounds=1).fit(training), "probability")


class Bagging(DecisionTree):
    space: ClassVar[Space] = DecisionTree.space | {"subsample": Range(low=0.2, high=0.9)}

    n_estimators: int = Field(25, ge=1)
    max_depth: int = Field(10, ge=1, le=30)
    min_samples_leaf: int = Field(5, ge=1)
    subsample: Share | None = None

    def fit(self, training: Training) -> Trees:
        return self._grown(training, self.n_estimators, self.subsample, columns=1)


class RandomForest(Bagging):
    space: ClassVar[Space] = Bagging.space | {"max_features": Range(low=0.1, high=0.8)}

    n_estimators: int = Field(100, ge=1)
    max_features: Share = 0.25

    def fit(self, training: Training) -> Trees:
        return self._grown(training, self.n_estimators, self.subsample, self.max_features)
