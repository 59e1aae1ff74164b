"""A vote among other models' scores, and a blend of them."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor
from fraud_spark.inference.transforms.batch import FeatureBatch

_SPAN = 8.0
"""The margins from one vote to all of them, which is about the range of their log-odds."""
_SEPARATION = 0.05
_TINY = 1e-12


class VotingModel(Predictor):
    """Takes a matrix of the members' scores. With `thresholds`, each member casts a vote."""

    precision: ClassVar[type] = np.float64

    unit: ClassVar[str] = "probability"

    kind: Literal["ballot"] = "ballot"
    weights: list[float]
    thresholds: list[float] | None = None

    @property
    def decision(self) -> float | None:
        """More than half the votes."""
        count = len(self.weights)
        return None if self.thresholds is None else count // 2 * _SPAN / count

    @staticmethod
    def features(inputs: FeatureBatch, members: Mapping[str, np.ndarray]) -> FeatureBatch:
        return FeatureBatch(inputs.size, dict(members), {})

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        """Of the mean probability, by which a hard vote too ranks rows with equal votes."""
        return lambda scores: (scores - usual) * self.weights / sum(self.weights)

    def load(self) -> Margin:
        def margin(scores: np.ndarray) -> np.ndarray:
            mean = np.average(scores, axis=1, weights=self.weights)
            if self.thresholds is None:
                return log_odds_of(mean)
            votes = (scores >= self.thresholds).sum(axis=1)
            voted = (
                (votes - 1 + _SEPARATION + (1 - 2 * _SEPARATION) * mean) * _SPAN / len(self.weights)
            )
            return np.where(votes > 0, voted, np.log(mean + _TINY) - _SEPARATION)

        return margin


class BlendModel(Predictor):
    """Takes a matrix of the members' scores, and gives a weighted sum of their log-odds."""

    precision: ClassVar[type] = np.float64

    kind: Literal["blend"] = "blend"
    weights: list[float]

    @staticmethod
    def features(inputs: FeatureBatch, members: Mapping[str, np.ndarray]) -> FeatureBatch:
        return VotingModel.features(inputs, members)

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda scores: (log_odds_of(scores) - log_odds_of(usual)) * self.weights

    def load(self) -> Margin:
        return lambda scores: (log_odds_of(scores) * self.weights).sum(axis=1)


def log_odds_of(score: np.ndarray) -> np.ndarray:
    return np.log((score + _TINY) / (1 - score + _TINY))
