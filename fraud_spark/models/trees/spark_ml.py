"""Reads the trees of a Spark ML forest or boosted model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.models.trees.xgboost_format import Branch, Leaf, Node, as_booster, just_above
from fraud_spark.runtime.tree_nodes import NodeFields, spark_ml_roots

if TYPE_CHECKING:
    from xgboost import Booster


def to_booster(model: Any, weights: Sequence[float], sample: DataFrame) -> "Booster":
    """The weighted sum of the trees. `sample` is counted into their leaves."""
    leaves = F.posexplode(vector_to_array(F.col("_leaves")))
    reached = model.setLeafCol("_leaves").transform(sample).select(leaves).groupBy("pos", "col")
    sizes = Counter({(tree, int(leaf)): rows for tree, leaf, rows in reached.count().collect()})

    def convert(node: NodeFields, tree: int, leaf_numbers: Iterator[int]) -> Node:
        if "split" not in node:
            return Leaf(node["prediction"] * weights[tree], sizes[tree, next(leaf_numbers)] or 0.5)
        left, right = (convert(node[n], tree, leaf_numbers) for n in ("leftChild", "rightChild"))
        split = node["split"]
        return Branch(split["featureIndex"], just_above(split["threshold"]), left, right)

    trees = [convert(root, tree, count()) for tree, root in enumerate(spark_ml_roots(model))]
    return as_booster(trees, model.numFeatures)
