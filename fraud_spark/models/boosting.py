"""Gradient-boosted trees through xgboost.spark, with defaults for rare labels."""

from collections.abc import Sequence
from statistics import mean
from typing import Annotated, Literal, Self

from pydantic import Field

from fraud_spark.features.steps import FOR_TREES
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner, Predictor, Training
from fraud_spark.models.trees import Trees, fit_booster

Share = Annotated[float, Field(gt=0, le=1)]
MAX_ROUNDS = 1000
MANY_EVENTS = 20_000


class XGBoost(Learner):
    n_estimators: int | None = Field(None, ge=1)
    early_stopping_rounds: int = Field(40, ge=1)
    learning_rate: Share | None = None
    max_depth: int | None = Field(None, ge=1, le=30)
    max_leaves: int = Field(0, ge=0)
    grow_policy: Literal["depthwise", "lossguide"] = "depthwise"
    min_child_weight: float = Field(1, ge=0)
    gamma: float = Field(0, ge=0)
    reg_alpha: float = Field(0, ge=0)
    reg_lambda: float = Field(5, ge=0)
    subsample: Share = 0.8
    colsample_bytree: Share = 0.5
    colsample_bylevel: Share = 1
    colsample_bynode: Share = 1
    max_delta_step: float = Field(1, ge=0)
    max_bin: int = Field(256, ge=2)
    scale_pos_weight: float = Field(1, gt=0)
    base_score: float | None = Field(None, gt=0, lt=1)

    def default_steps(self) -> Sequence[Step]:
        return FOR_TREES

    def fit(self, training: Training) -> Trees:
        many = training.bad >= MANY_EVENTS
        params = self.model_dump() | {
            "objective": "binary:logistic",
            "n_estimators": self.n_estimators or MAX_ROUNDS,
            "early_stopping_rounds": None if self.n_estimators else self.early_stopping_rounds,
            "learning_rate": self.learning_rate or (0.1 if many else 0.05),
            "max_depth": self.max_depth or (6 if many else 4),
            "base_score": self.base_score or training.bad / training.size,
        }
        booster = fit_booster(training, **params)
        if not self.n_estimators:
            booster = booster[: booster.best_iteration + 1]
        return Trees.of(booster, "log_odds")

    def settled(self, fold_fits: Sequence[Predictor]) -> Self:
        rounds = mean(fit.rounds for fit in fold_fits if isinstance(fit, Trees))
        return self.model_copy(update={"n_estimators": self.n_estimators or round(rounds)})
