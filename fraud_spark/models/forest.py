"""A random forest, grown by XGBoost's forest mode or by Spark ML.

Both regress on the 0/1 label. That makes the splits of the Gini criterion, and leaves that hold
the share of bad rows.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field
from pyspark.ml.regression import RandomForestRegressor

from fraud_spark.features.columns import numbers_of, packed
from fraud_spark.features.steps import FOR_TREES, Impute
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner, Training
from fraud_spark.models.spark_trees import as_booster
from fraud_spark.models.trees import Trees, fit_booster
from fraud_spark.names import FITTING, LABEL, SAMPLED, VECTOR

BOOTSTRAP_SHARE = 0.632
"""The share of distinct rows in a bootstrap sample. XGBoost only draws without replacement."""


class RandomForest(Learner):
    engine: Literal["xgboost", "spark"] = "xgboost"
    n_estimators: int = Field(100, ge=1)
    max_depth: int = Field(10, ge=1, le=30)
    min_samples_leaf: int = Field(5, ge=1)
    max_features: float = Field(0.25, gt=0, le=1)
    subsample: float | None = Field(None, gt=0, le=1)
    max_bin: int = Field(256, ge=2)

    @property
    def uses_barrier(self) -> bool:
        return self.engine == "xgboost"

    def default_steps(self) -> Sequence[Step]:
        return FOR_TREES if self.engine == "xgboost" else (Impute(), *FOR_TREES)

    def fit(self, training: Training) -> Trees:
        return (
            self._fit_xgboost(training) if self.engine == "xgboost" else self._fit_spark(training)
        )

    def _fit_xgboost(self, training: Training) -> Trees:
        booster = fit_booster(
            training,
            objective="reg:squarederror",
            n_estimators=1,
            learning_rate=1,
            num_parallel_tree=self.n_estimators,
            max_depth=self.max_depth,
            min_child_weight=self.min_samples_leaf,
            colsample_bynode=self.max_features,
            subsample=self.subsample or BOOTSTRAP_SHARE,
            max_bin=self.max_bin,
            reg_lambda=1,
            base_score=training.bad / training.size,
        )
        return Trees.of(booster, "probability")

    def _fit_spark(self, training: Training) -> Trees:
        forest = RandomForestRegressor(
            featuresCol=VECTOR,
            labelCol=LABEL,
            numTrees=self.n_estimators,
            maxDepth=self.max_depth,
            minInstancesPerNode=self.min_samples_leaf,
            featureSubsetStrategy="all" if self.max_features == 1 else str(self.max_features),
            subsamplingRate=self.subsample or 1,
            maxBins=self.max_bin,
            seed=training.seed,
        )
        rows = packed(training.rows.where(FITTING), numbers_of(training.rows))
        return Trees.of(as_booster(forest.fit(rows), rows.where(SAMPLED)), "probability")
