"""Predicts with any trees in XGBoost's format."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from fraud_spark.models.base import Margin, Predictor

if TYPE_CHECKING:
    from xgboost import Booster

Output = Literal["log_odds", "probability", "isolation"]
_FLOOR = 1e-5
"""Keeps the log-odds of a forest's vote of 0 or 1 finite."""


_REWRITE_BYTES, _REWRITE_AFTER_ROWS = 2_000_000, 50_000
_HUGE = np.finfo(np.float32).max


class Trees(Predictor):
    kind: Literal["trees"] = "trees"
    output: Output
    """What the leaves add up to. `isolation` is how much sooner than usual a row is cut off."""
    rounds: int
    booster: bytes

    @classmethod
    def of(cls, booster: "Booster", output: Output) -> "Trees":
        # The matrix has no names; the scorer fixes the order of its columns.
        booster.feature_names = booster.feature_types = None
        raw = bytes(booster.save_raw("ubj"))
        return cls(output=output, rounds=booster.num_boosted_rounds(), booster=raw)

    def load(self) -> Margin:
        predict = _Predictor(self._loaded(), may_rewrite=len(self.booster) < _REWRITE_BYTES)

        def margin(matrix: np.ndarray) -> np.ndarray:
            raw = predict(matrix).astype(float)
            if self.output != "probability":
                return raw
            share = np.clip(raw, 0, 1)
            return np.log((share + _FLOOR) / (1 - share + _FLOOR))

        return margin

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        from xgboost import DMatrix

        booster = self._loaded()
        options = {"pred_contribs": True, "approx_contribs": not exact}
        return lambda matrix: booster.predict(DMatrix(matrix, nthread=1), **options)[:, :-1]

    def _loaded(self) -> "Booster":
        from xgboost import Booster  # Takes a second, which the driver of a scoring job saves.

        return Booster({"nthread": 1}, model_file=bytearray(self.booster))


@dataclass
class _Predictor:
    """XGBoost walks its trees twice as fast over rows with no gaps, and gives the same sums.

    So in a long task, gaps become the lowest number. A split that sends them right reads a copy of
    its column, in which they are the highest.
    """

    booster: "Booster"
    may_rewrite: bool
    rows: int = 0
    copied: list[int] | None = None

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        self.rows += len(matrix)
        if self.may_rewrite and self.rows > _REWRITE_AFTER_ROWS and np.isnan(matrix).any():
            self._rewrite(matrix.shape[1])
        if self.copied is not None:
            both = np.empty((len(matrix), matrix.shape[1] + len(self.copied)), np.float32, "F")
            np.fmax(matrix, -_HUGE, out=both[:, : matrix.shape[1]])
            np.fmin(matrix[:, self.copied], _HUGE, out=both[:, matrix.shape[1] :])
            matrix = both
        return self.booster.inplace_predict(matrix, predict_type="margin")

    def _rewrite(self, width: int) -> None:
        model, self.may_rewrite = json.loads(self.booster.save_raw("json")), False
        inner = model["learner"]["gradient_booster"]
        trees, copies = inner.get("gbtree", inner)["model"]["trees"], dict[int, int]()
        for tree in trees:
            if np.abs(tree["split_conditions"]).max() >= _HUGE:
                return
            columns = tree["split_indices"]
            for node, (child, left) in enumerate(
                zip(tree["left_children"], tree["default_left"], strict=True)
            ):
                if child > 0 and not left:
                    columns[node] = copies.setdefault(columns[node], width + len(copies))
        for sizes in (model["learner"]["learner_model_param"], *(t["tree_param"] for t in trees)):
            sizes["num_feature"] = str(width + len(copies))
        self.booster = type(self.booster)(
            {"nthread": 1}, model_file=bytearray(json.dumps(model), "utf-8")
        )
        self.copied = list(copies)
