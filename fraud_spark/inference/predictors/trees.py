"""Predicts with any trees in XGBoost's format."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor

if TYPE_CHECKING:
    from xgboost import Booster


Output = Literal["log_odds", "probability", "isolation"]
_UNITS = {"log_odds": "log-odds", "probability": "probability", "isolation": "cuts saved"}
_SHAP_BUDGET = 150_000_000
"""Rows times bytes of trees that exact SHAP gets through in about a second."""
_FLOOR = 1e-5
"""Keeps the log-odds of a forest's vote of 0 or 1 finite."""


class TreeModel(Predictor):
    kind: Literal["trees"] = "trees"
    output: Output
    """What the leaves add up to. `isolation` is how much sooner than usual a row is cut off."""
    rounds: int
    booster: bytes

    @classmethod
    def of(cls, booster: "Booster", output: Output) -> "TreeModel":
        # The matrix has no names; the pipeline fixes the order of its columns.
        booster.feature_names = booster.feature_types = None
        raw = bytes(booster.save_raw("ubj"))
        return cls(output=output, rounds=booster.num_boosted_rounds(), booster=raw)

    @property
    def unit(self) -> str:
        return _UNITS[self.output]

    @property
    def max_exact_rows(self) -> int:
        return _SHAP_BUDGET // len(self.booster)

    def describe_terms(self, exact: bool) -> str:
        approximate = "Path contributions, a fast stand-in for SHAP values in large trees"
        return "Exact SHAP values" if exact else approximate

    def load(self) -> Margin:
        booster = self._load_booster()

        def margin(matrix: np.ndarray) -> np.ndarray:
            raw = booster.inplace_predict(matrix, predict_type="margin").astype(float)
            if self.output != "probability":
                return raw
            share = np.clip(raw, 0, 1)
            return np.log((share + _FLOOR) / (1 - share + _FLOOR))

        return margin

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        from xgboost import DMatrix

        booster = self._load_booster()
        options = {"pred_contribs": True, "approx_contribs": not exact}
        return lambda matrix: booster.predict(DMatrix(matrix, nthread=1), **options)[:, :-1]

    def _load_booster(self) -> "Booster":
        from xgboost import Booster  # Takes a second, which the driver of a scoring job saves.

        return Booster({"nthread": 1}, model_file=bytearray(self.booster))
