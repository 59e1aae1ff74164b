"""Rules as a model. A row ranks by how many hold, and is an alert if any does."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import BaseModel

from fraud_spark.inference.predictors.base import Margin, Predictor


class Condition(BaseModel, frozen=True):
    name: str
    sql: str


class ThresholdTest(BaseModel, frozen=True):
    """Of the column at `place` in the matrix. A missing value passes no test."""

    column: str
    place: int
    above: bool
    threshold: float

    def passed(self, matrix: np.ndarray) -> np.ndarray:
        values = matrix[:, self.place].astype(float)
        return values > self.threshold if self.above else values < self.threshold


class RulesModel(Predictor):
    unit: ClassVar[str] = "rules"

    kind: Literal["rules"] = "rules"
    rules: dict[str, list[ThresholdTest]]

    @property
    def decision(self) -> float:
        return 0.5

    def load(self) -> Margin:
        rules = self.rules.values()
        # Logarithmic, so that any number of rules stays within what calibration resolves.
        return lambda matrix: np.log2(1.0 + sum(_holds(tests, matrix) for tests in rules))

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        def added(matrix: np.ndarray) -> np.ndarray:
            terms = np.zeros(matrix.shape)
            for tests in self.rules.values():
                share = _holds(tests, matrix)[:, None] / len(tests)
                terms[:, [test.place for test in tests]] += share
            return terms

        return added


def _holds(tests: Sequence[ThresholdTest], matrix: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([test.passed(matrix) for test in tests])
