"""A weighted sum of the features."""

from typing import Any, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor, compress_log_odds


class LinearModel(Predictor):
    """A gap adds nothing."""

    kind: Literal["linear"] = "linear"
    intercept: float
    coefficients: list[float]
    soften: bool = False

    @classmethod
    def of(cls, model: Any) -> "LinearModel":
        return cls(intercept=model.intercept, coefficients=model.coefficients.toArray().tolist())

    def load(self) -> Margin:
        coefficients = np.array(self.coefficients)

        def margin(matrix: np.ndarray) -> np.ndarray:
            total = matrix @ coefficients
            if (gappy := np.isnan(total)).any():
                total[gappy] = np.nan_to_num(matrix[gappy]) @ coefficients
            return (
                compress_log_odds(total + self.intercept) if self.soften else total + self.intercept
            )

        return margin

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        coefficients = np.array(self.coefficients)
        return lambda matrix: (np.nan_to_num(matrix) - np.nan_to_num(usual)) * coefficients
