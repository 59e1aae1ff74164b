"""Ensembles of other configured models, which are fitted once and lend their scores."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import PositiveFloat

from fraud_spark.errors import BadInput
from fraud_spark.inference.predictors.voting import BlendModel, VotingModel
from fraud_spark.models.learners.base import ModelKind


class Vote(ModelKind):
    """A kind that is built from its members' scores, and so needs no fit."""

    takes = frozenset({"members"})

    uses_thresholds: ClassVar[bool] = False
    """Whether it needs the score from which each member raises an alert."""

    def check_members(self, count: int, where: str) -> None:
        if count < 2:
            raise BadInput(f"{where} needs at least two other models as its `members`.")

    @abstractmethod
    def combine(
        self, members: Sequence[str], thresholds: Mapping[str, float]
    ) -> VotingModel | BlendModel: ...


class HardVote(Vote):
    """A member votes for a row that it would raise an alert on."""

    uses_thresholds = True

    def combine(self, members: Sequence[str], thresholds: Mapping[str, float]) -> VotingModel:
        cuts = [thresholds[name] for name in members]
        return VotingModel(weights=[1.0] * len(members), thresholds=cuts)


class SoftVote(Vote):
    weights: tuple[PositiveFloat, ...] = ()

    def check_members(self, count: int, where: str) -> None:
        super().check_members(count, where)
        if len(self.weights) not in (0, count):
            raise BadInput(f"{where} has {len(self.weights)} weights for {count} members.")

    def combine(self, members: Sequence[str], thresholds: Mapping[str, float]) -> VotingModel:
        return VotingModel(weights=list(self.weights or [1.0] * len(members)))
