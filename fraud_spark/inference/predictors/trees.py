"""Predicts with any trees in XGBoost's format."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor
from fraud_spark.inference.predictors.missing_values import Copies, without_gaps

if TYPE_CHECKING:
    from xgboost import Booster


Output = Literal["log_odds", "probability", "isolation"]
_FLOOR = 1e-5
"""Keeps the log-odds of a forest's vote of 0 or 1 finite."""
_REWRITE_BYTES, _REWRITE_AFTER_ROWS = 2_000_000, 50_000


class TreeModel(Predictor):
    kind: Literal["trees"] = "trees"
    output: Output
    """What the leaves add up to. `isolation` is how much sooner than usual a row is cut off."""
    rounds: int
    booster: bytes

    @classmethod
    def of(cls, booster: "Booster", output: Output) -> "TreeModel":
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
    """In a long task, it is worth rewriting small trees for rows with no gaps."""

    booster: "Booster"
    may_rewrite: bool
    rows: int = 0
    copies: Copies | None = None

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        self.rows += len(matrix)
        if self.may_rewrite and self.rows > _REWRITE_AFTER_ROWS and np.isnan(matrix).any():
            self.booster, self.copies = without_gaps(self.booster) or (self.booster, None)
            self.may_rewrite = False
        filled = self.copies.filled(matrix) if self.copies else matrix
        return self.booster.inplace_predict(filled, predict_type="margin")
