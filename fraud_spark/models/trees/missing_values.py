"""Trees over rows with no NaN, which XGBoost grows faster, with the same splits.

A missing value becomes the lowest number. A split that sends them right reads a copy of its column
instead, in which they are the highest. This saves 8% of a whole `train` on 2M rows of 35 columns.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from xgboost import Booster


_FAR = np.float32(1e37)
"""Short of the largest number, because XGBoost puts its outermost edges at twice the extremes."""


@dataclass(frozen=True)
class Sentinels:
    """Fills a matrix of `width` columns, and appends a copy of each of `columns`."""

    width: int
    columns: list[int]

    def filled(self, matrix: np.ndarray) -> np.ndarray:
        both = np.empty((len(matrix), self.width + len(self.columns)), np.float32, "F")
        np.fmax(matrix, -_FAR, out=both[:, : self.width])
        np.fmin(matrix[:, self.columns], _FAR, out=both[:, self.width :])
        return both

    def with_missing(self, booster: "Booster") -> "Booster":
        """Trees that were grown on filled rows, for rows as they are."""
        model, origin = json.loads(booster.save_raw("json")), [*range(self.width), *self.columns]
        for tree, node in _splits(model):
            column = tree["split_indices"][node]
            tree["split_indices"][node] = origin[column]
            tree["default_left"][node] = int(column in self.columns)
        return _load(model, self.width)


def _trees(model: dict[str, Any]) -> list[dict[str, Any]]:
    inner = model["learner"]["gradient_booster"]
    return inner.get("gbtree", inner)["model"]["trees"]


def _splits(model: dict[str, Any]) -> Iterator[tuple[dict[str, Any], int]]:
    for tree in _trees(model):
        yield from ((tree, node) for node, child in enumerate(tree["left_children"]) if child > 0)


def _load(model: dict[str, Any], width: int) -> "Booster":
    from xgboost import Booster

    learner = model["learner"]
    learner["feature_names"] = learner["feature_types"] = []
    for sizes in (learner["learner_model_param"], *(tree["tree_param"] for tree in _trees(model))):
        sizes["num_feature"] = str(width)
    return Booster({"nthread": 1}, model_file=bytearray(json.dumps(model), "utf-8"))
