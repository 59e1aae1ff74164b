"""SynapseML's isolation forest: random cuts part an odd row from the rest sooner."""

import re
from collections.abc import Iterator, Sequence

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

_NODE = re.compile(r"splitAttribute = (\d+), splitValue = ([^,]+),|numInstances = (\d+)")


class IsolationForest(AnomalyDetector):
    n_estimators: int = Field(200, ge=1, le=5000)
    max_samples: int = Field(256, ge=2, le=100_000)
    max_features: Share = 1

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
        texts = [tree.node().toString() for tree in model.getInnerModel().isolationTrees()]
        trees = [_node(_NODE.finditer(text), usual_depth(rows), 1 / len(texts)) for text in texts]
        return TreeModel.of(as_booster(trees, training.width), "isolation")


def usual_depth(rows: int) -> float:
    """How many more cuts it takes, on average, to part one of these rows from the others."""
    return float(2 * (np.log(rows - 1) + np.euler_gamma - (rows - 1) / rows)) if rows > 1 else 0.0


def _node(text: Iterator[re.Match[str]], cuts_to_spare: float, share: float) -> Node:
    feature, threshold, rows = next(text).groups()
    if rows:
        return Leaf((cuts_to_spare - usual_depth(int(rows))) * share, int(rows) or 0.5)
    left, right = (_node(text, cuts_to_spare - 1, share) for _ in range(2))
    return Branch(int(feature), just_above(np.nextafter(float(threshold), -np.inf)), left, right)
