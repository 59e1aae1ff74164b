"""Ensembles of other configured models, which are fitted once and lend their scores."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from fraud_spark.models.base import Kind, Margin, Predictor

_SPAN = 8.0
"""The margins from one vote to all of them, which is about the range of their log-odds."""
_GAP = 0.05
_TINY = 1e-12


class Ballot(Predictor):
    """Takes a matrix of the members' scores. With `thresholds`, each member casts a vote."""

    precision: ClassVar[type] = np.float64

    kind: Literal["ballot"] = "ballot"
    weights: list[float]
    thresholds: list[float] | None = None

    @property
    def decision(self) -> float | None:
        """More than half the votes."""
        count = len(self.weights)
        return None if self.thresholds is None else count // 2 * _SPAN / count

    def load(self) -> Margin:
        def margin(scores: np.ndarray) -> np.ndarray:
            mean = np.average(scores, axis=1, weights=self.weights)
            if self.thresholds is None:
                return np.log((mean + _TINY) / (1 - mean + _TINY))
            votes = (scores >= self.thresholds).sum(axis=1)
            voted = (votes - 1 + _GAP + (1 - 2 * _GAP) * mean) * _SPAN / len(self.weights)
            return np.where(votes > 0, voted, np.log(mean + _TINY) - _GAP)

        return margin


class Vote(Kind):
    """A kind that is built from its members' scores, and so needs no fit."""


class HardVote(Vote):
    """A member votes for a row that it would raise an alert on."""

    def ballot(self, thresholds: Sequence[float]) -> Ballot:
        return Ballot(weights=[1.0] * len(thresholds), thresholds=list(thresholds))


class SoftVote(Vote):
    weights: tuple[PositiveFloat, ...] = ()

    def ballot(self, members: int) -> Ballot:
        return Ballot(weights=list(self.weights or [1.0] * members))
