"""Fits through xgboost.spark, and predicts with any trees in XGBoost's format."""

import logging
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pyspark.sql import functions as F

from fraud_spark.features.columns import numbers_of, packed, quoted
from fraud_spark.models.base import Margin, Predictor, Training
from fraud_spark.names import FITTING, LABEL, VECTOR

if TYPE_CHECKING:
    from xgboost import Booster

_FLOOR = 1e-5
"""Keeps the log-odds of a forest's vote of 0 or 1 finite."""


class Trees(Predictor):
    kind: Literal["trees"] = "trees"
    output: Literal["log_odds", "probability"]
    rounds: int
    booster: bytes

    @classmethod
    def of(cls, booster: "Booster", output: Literal["log_odds", "probability"]) -> "Trees":
        # The matrix has no names; the scorer fixes the order of its columns.
        booster.feature_names = booster.feature_types = None
        raw = bytes(booster.save_raw("ubj"))
        return cls(output=output, rounds=booster.num_boosted_rounds(), booster=raw)

    def load(self) -> Margin:
        booster = self._loaded()

        def margin(matrix: np.ndarray) -> np.ndarray:
            raw = booster.inplace_predict(matrix, predict_type="margin").astype(float)
            if self.output == "log_odds":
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


def fit_booster(training: Training, **params: Any) -> "Booster":
    """Held-out rows reach XGBoost only when `params` asks it to stop early."""
    from xgboost.spark import SparkXGBRegressor

    for name in ("XGBoost-PySpark", SparkXGBRegressor.__name__):
        logging.getLogger(name).setLevel(logging.ERROR)
    rows = training.rows
    features: str | list[str]
    if VECTOR in rows.columns:
        rows, features = packed(rows, numbers_of(rows)), VECTOR
    else:
        # Numbered, because xgboost.spark reserves names such as `label` and `weight`.
        names = numbers_of(rows)
        features = [f"f{position}" for position in range(len(names))]
        rows = rows.selectExpr(*quoted(names), LABEL, FITTING).toDF(*features, LABEL, FITTING)
    if params.get("early_stopping_rounds"):
        rows = rows.withColumn("_held_out", ~F.col(FITTING))
        params["validation_indicator_col"] = "_held_out"
    else:
        rows = rows.where(FITTING)
        params["disable_default_eval_metric"] = True
    # The regressor takes any objective, and unlike the classifier makes no pass to count classes.
    estimator = SparkXGBRegressor(
        features_col=features,
        label_col=LABEL,
        num_workers=training.workers,
        random_state=training.seed,
        verbose=False,
        verbosity=0,
        **params,
    )
    return estimator.fit(rows).get_booster()
