"""Reads the trees of a Spark ML forest or boosted model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.models.trees.xgboost_format import Branch, Leaf, Node, as_booster, just_above

if TYPE_CHECKING:
    from xgboost import Booster


# Python has no other view of the nodes. The text lists them depth first, at full precision.
_NODE = re.compile(r"If \(feature (\d+) <= ([^)]+)\)|Predict: (\S+)")


def to_booster(model: Any, weights: Sequence[float], sample: DataFrame) -> "Booster":
    """The weighted sum of the trees. `sample` is counted into their leaves."""
    leaves = F.posexplode(vector_to_array(F.col("_leaves")))
    reached = model.setLeafCol("_leaves").transform(sample).select(leaves).groupBy("pos", "col")
    sizes = Counter({(tree, int(leaf)): rows for tree, leaf, rows in reached.count().collect()})
    text = _NODE.finditer(model.toDebugString)

    def node(tree: int, numbers: Iterator[int]) -> Node:
        feature, threshold, prediction = next(text).groups()
        if prediction:
            return Leaf(float(prediction) * weights[tree], sizes[tree, next(numbers)] or 0.5)
        left, right = node(tree, numbers), node(tree, numbers)
        return Branch(int(feature), just_above(float(threshold)), left, right)

    return as_booster([node(tree, count()) for tree in range(len(weights))], model.numFeatures)
