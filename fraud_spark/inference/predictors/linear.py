"""A weighted sum of the features."""

from typing import Any, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor, compress_log_odds


class LinearModel(Predictor):
    """A missing value adds nothing."""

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
            if (incomplete := np.isnan(total)).any():
                total[incomplete] = np.nan_to_num(matrix[incomplete]) @ coefficients
            total += self.intercept
            return compress_log_odds(total) if self.soften else total

        return margin

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        coefficients = np.array(self.coefficients)
        return lambda matrix: (np.nan_to_num(matrix) - np.nan_to_num(usual)) * coefficients
