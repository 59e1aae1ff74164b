"""A random forest, bagged trees or one tree, grown by XGBoost's forest mode or by Spark ML.

Both regress on the 0/1 label. That makes the splits of the Gini criterion, and leaves that hold
the share of bad rows.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator
from pyspark.ml.regression import RandomForestRegressor

from fraud_spark.config.search import Range, Space
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.kinds import FOR_TREES
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Learner, TrainingSet
from fraud_spark.models.trees.distributed import BoosterTrainer, bins_for
from fraud_spark.models.trees.spark_ml import to_booster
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
        return FOR_TREES if self.engine == "xgboost" else (Imputer(), *FOR_TREES)

    def fit(self, training: TrainingSet) -> TreeModel:
        return self._grow(training, trees=1, rows=1, columns=1)

    def _grow(
        self, training: TrainingSet, trees: int, rows: float | None, columns: float
    ) -> TreeModel:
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
            return TreeModel.of(to_booster(forest, [1 / trees] * trees, sample), "probability")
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
        return TreeModel.of(BoosterTrainer(params, rounds=1).fit(training), "probability")
