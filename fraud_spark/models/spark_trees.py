"""Rewrites a Spark ML forest in XGBoost's format, so that both engines score on one fast path."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from pyspark.ml.functions import vector_to_array
from pyspark.ml.regression import RandomForestRegressionModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

if TYPE_CHECKING:
    from xgboost import Booster

_NO_PARENT = 2**31 - 1
# Python has no other view of the nodes. The text lists them depth first, at full precision.
_NODE = re.compile(r"If \(feature (\d+) (<=|in) \{?([^)}]+)\}?\)|Predict: (\S+)")


def as_booster(forest: RandomForestRegressionModel, sample: DataFrame) -> "Booster":
    """`sample` is counted into the leaves, because contributions need the size of each node."""
    from xgboost import Booster, DMatrix, train

    width, count = forest.numFeatures, forest.getNumTrees
    blank = DMatrix(np.zeros((1, width)), label=[0])
    model = json.loads(train({"base_score": 0, "nthread": 1}, blank, 1).save_raw("json"))
    leaves = F.posexplode(vector_to_array(F.col("_leaves")))
    reached = forest.setLeafCol("_leaves").transform(sample).select(leaves).groupBy("pos", "col")
    sizes: dict[int, dict[int, int]] = {number: {} for number in range(count)}
    for number, leaf, rows in reached.count().collect():
        sizes[number][int(leaf)] = rows
    nodes = _NODE.finditer(forest.toDebugString)
    model["learner"]["gradient_booster"]["model"].update(
        trees=[_tree(number, nodes, sizes[number], width, 1 / count) for number in range(count)],
        tree_info=[0] * count,
        iteration_indptr=[0, count],
        gbtree_model_param={"num_trees": str(count), "num_parallel_tree": str(count)},
    )
    return Booster(model_file=bytearray(json.dumps(model), "utf-8"))


def _tree(
    number: int, text: Iterator[re.Match[str]], leaf_sizes: dict[int, int], width: int, share: float
) -> dict[str, Any]:
    # XGBoost expects a right child straight after its left sibling.
    parents, left, features, values = [_NO_PARENT], [-1], [0], [0.0]
    pending, leaves = [0], []
    while pending:
        node = pending.pop()
        feature, test, operand, prediction = next(text).groups()
        if prediction:
            values[node] = float(prediction) * share
            leaves.append(node)
            continue
        first = len(parents)
        left[node], features[node] = first, int(feature)
        # Spark splits a one-hot column by the level that goes left: 0 or 1.
        values[node] = _just_above(float(operand)) if test == "<=" else 0.5
        swapped = test == "in" and float(operand) == 1
        pending += [first, first + 1] if swapped else [first + 1, first]
        parents += [node, node]
        left += [-1, -1]
        features += [0, 0]
        values += [0.0, 0.0]
    size = len(parents)
    covers = np.zeros(size)
    covers[leaves] = [leaf_sizes.get(leaf, 0.5) for leaf in range(len(leaves))]
    for node in range(size - 1, 0, -1):
        covers[parents[node]] += covers[node]
    return {
        "id": number,
        "tree_param": {
            "num_nodes": str(size),
            "num_feature": str(width),
            "num_deleted": "0",
            "size_leaf_vector": "1",
        },
        "parents": parents,
        "left_children": left,
        "right_children": [child + 1 if child > 0 else -1 for child in left],
        "split_indices": features,
        "split_conditions": values,
        "base_weights": values,
        **{key: [0] * size for key in ("split_type", "default_left")},
        "sum_hessian": covers.tolist(),
        "loss_changes": [0.0] * size,
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
    }


def _just_above(threshold: float) -> float:
    """Spark tests `x <= t` and XGBoost `x < t`, in single precision."""
    nearest = np.float32(threshold)
    return float(
        nearest if float(nearest) > threshold else np.nextafter(nearest, np.float32("inf"))
    )
