"""SynapseML's isolation forest: random cuts part an odd row from the rest sooner."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import Share, TrainingSet
from fraud_spark.models.trees.xgboost_format import Branch, Leaf, Node, as_booster, just_above
from fraud_spark.names import VECTOR
from fraud_spark.runtime import synapseml
from fraud_spark.runtime.tree_nodes import NodeFields, isolation_forest_roots


class IsolationForest(AnomalyDetector):
    n_estimators: int = Field(200, ge=1, le=5000)
    max_samples: int = Field(256, ge=2, le=100_000)
    max_features: Share = 1

    def needs_synapseml(self, local: bool) -> bool:
        return True

    def default_steps(self) -> Sequence[Step]:
        return Imputer(flags=False), OneHot()

    def fit(self, training: TrainingSet) -> TreeModel:
        rows = min(self.max_samples, training.size)
        settings = {
            "featuresCol": VECTOR,
            "numEstimators": self.n_estimators,
            "maxSamples": float(rows),
            "maxFeatures": float(self.max_features),
            "randomSeed": training.seed + 1,
        }
        model = synapseml.fitted("isolationforest.IsolationForest", training.vectors, settings)
        roots, share = isolation_forest_roots(model), 1 / self.n_estimators
        trees = [_convert(root, average_path_length(rows), share) for root in roots]
        return TreeModel.of(as_booster(trees, training.width), "isolation")


def average_path_length(rows: int) -> float:
    """How many more cuts it takes, on average, to part one of these rows from the others."""
    return float(2 * (np.log(rows - 1) + np.euler_gamma - (rows - 1) / rows)) if rows > 1 else 0.0


def _convert(node: NodeFields, cuts_to_spare: float, share: float) -> Node:
    if (rows := node.get("numInstances")) is not None:
        return Leaf((cuts_to_spare - average_path_length(rows)) * share, rows or 0.5)
    left, right = (_convert(node[n], cuts_to_spare - 1, share) for n in ("leftChild", "rightChild"))
    threshold = just_above(np.nextafter(node["splitValue"], -np.inf))
    return Branch(node["splitAttribute"], threshold, left, right)
