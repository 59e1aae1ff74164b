"""Gradient-boosted trees through xgboost.spark, with defaults for rare labels."""

from collections.abc import Sequence
from statistics import mean
from typing import Annotated, Literal, Self

from pydantic import Field

from fraud_spark.features.columns import width_of
from fraud_spark.features.steps import FOR_TREES
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner, Predictor, Training
from fraud_spark.models.trees import Trees, fit_booster

Share = Annotated[float, Field(gt=0, le=1)]
MAX_ROUNDS = 1000
MANY_EVENTS = 20_000
MANY_ROWS = 250_000
MIN_COLUMNS = 10
_MORE_ROWS = 1.2
"""The last fit sees more rows than a fold did, which bear more rounds."""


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
    colsample_bytree: Share | None = None
    colsample_bylevel: Share = 1
    colsample_bynode: Share = 1
    max_delta_step: float = Field(1, ge=0)
    max_bin: int | None = Field(None, ge=2)
    scale_pos_weight: float = Field(1, gt=0)
    base_score: float | None = Field(None, gt=0, lt=1)

    @property
    def uses_barrier(self) -> bool:
        return True

    def default_steps(self) -> Sequence[Step]:
        return FOR_TREES

    def fit(self, training: Training) -> Trees:
        rounds = None if self.n_estimators else self.early_stopping_rounds
        given = self.model_dump(exclude_none=True) | {"early_stopping_rounds": rounds}
        params = _suited_to(training) | given | {"objective": "binary:logistic"}
        booster = fit_booster(training, **params)
        if not self.n_estimators:
            booster = booster[: booster.best_iteration + 1]
        return Trees.of(booster, "log_odds")

    def settled(self, fold_fits: Sequence[Predictor]) -> Self:
        rounds = mean(fit.rounds for fit in fold_fits if isinstance(fit, Trees)) * _MORE_ROWS
        return self.model_copy(update={"n_estimators": self.n_estimators or round(rounds)})


def _suited_to(training: Training) -> dict[str, float]:
    """Few events call for shallow trees on few columns each, and fine bins to isolate them."""
    many = training.bad >= MANY_EVENTS
    return {
        "n_estimators": MAX_ROUNDS,
        "learning_rate": 0.1 if training.size >= MANY_ROWS else 0.05,
        "max_depth": 6 if many else 4,
        "colsample_bytree": min(
            1, max(0.8 if many else 0.3, MIN_COLUMNS / width_of(training.rows))
        ),
        "max_bin": 256 if many else 1024,
        "base_score": training.bad / training.size,
    }
