"""Writes other libraries' trees in XGBoost's format, so that all score and explain on one path."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from xgboost import Booster


_NO_PARENT = 2**31 - 1


@dataclass(frozen=True)
class Leaf:
    value: float
    rows: float
    """Contributions need the size of each node."""


@dataclass(frozen=True)
class Branch:
    """A single-precision value below `threshold` goes left."""

    feature: int
    threshold: float
    left: "Node"
    right: "Node"
    default_left: bool = False


Node = Leaf | Branch


def just_above(threshold: float) -> float:
    """Turns the test `x <= threshold` into one with `<`."""
    nearest = np.float32(np.clip(threshold, -3e38, 3e38))
    return float(
        nearest if float(nearest) > threshold else np.nextafter(nearest, np.float32("inf"))
    )


def as_booster(trees: Sequence[Node], width: int) -> "Booster":
    """Its margin is the sum of the leaves."""
    from xgboost import Booster, DMatrix, train

    blank = DMatrix(np.zeros((1, width)), label=[0])
    model = json.loads(train({"base_score": 0, "nthread": 1}, blank, 1).save_raw("json"))
    model["learner"]["gradient_booster"]["model"].update(
        trees=[_tree(root, width) | {"id": number} for number, root in enumerate(trees)],
        tree_info=[0] * len(trees),
        iteration_indptr=list(range(len(trees) + 1)),
        gbtree_model_param={"num_trees": str(len(trees)), "num_parallel_tree": "1"},
    )
    return Booster(model_file=bytearray(json.dumps(model), "utf-8"))


def _tree(root: Node, width: int) -> dict[str, Any]:
    # Breadth first, because XGBoost expects a right child straight after its left sibling.
    nodes, parents, left = [root], [_NO_PARENT], []
    for number, node in enumerate(nodes):
        left.append(len(nodes) if isinstance(node, Branch) else -1)
        if isinstance(node, Branch):
            nodes += [node.left, node.right]
            parents += [number, number]
    size = len(nodes)
    covers = [float(node.rows) if isinstance(node, Leaf) else 0.0 for node in nodes]
    for number in range(size - 1, 0, -1):
        covers[parents[number]] += covers[number]
    values = [float(node.value if isinstance(node, Leaf) else node.threshold) for node in nodes]
    return {
        "tree_param": {
            "num_nodes": str(size),
            "num_feature": str(width),
            "num_deleted": "0",
            "size_leaf_vector": "1",
        },
        "parents": parents,
        "left_children": left,
        "right_children": [child + 1 if child > 0 else -1 for child in left],
        "split_indices": [node.feature if isinstance(node, Branch) else 0 for node in nodes],
        "split_conditions": values,
        "base_weights": values,
        "split_type": [0] * size,
        "default_left": [int(isinstance(node, Branch) and node.default_left) for node in nodes],
        "sum_hessian": covers,
        "loss_changes": [0.0] * size,
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
    }
