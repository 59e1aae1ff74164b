"""Ensembles of other configured models, which are fitted once and lend their scores."""

from collections.abc import Sequence

from pydantic import PositiveFloat

from fraud_spark.inference.predictors.voting import VotingModel
from fraud_spark.models.learners.base import ModelKind


class Vote(ModelKind):
    """A kind that is built from its members' scores, and so needs no fit."""


class HardVote(Vote):
    """A member votes for a row that it would raise an alert on."""

    def ballot(self, thresholds: Sequence[float]) -> VotingModel:
        return VotingModel(weights=[1.0] * len(thresholds), thresholds=list(thresholds))


class SoftVote(Vote):
    weights: tuple[PositiveFloat, ...] = ()

    def ballot(self, members: int) -> VotingModel:
        return VotingModel(weights=list(self.weights or [1.0] * members))
