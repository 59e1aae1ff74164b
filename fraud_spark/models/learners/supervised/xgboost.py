"""XGBoost's gradient boosting, with defaults for rare labels."""

import json
from collections.abc import Sequence
from math import log
from statistics import mean
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from fraud_spark.config.periods import Duration, seconds
from fraud_spark.config.search import Range, Space
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.inference.predictors.base import Predictor
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Learner, Share, TrainingSet
from fraud_spark.models.trees.distributed import LARGE_ROWS, BoosterTrainer
from fraud_spark.models.trees.sampling import sample_majority, weigh_by_recency

MAX_ROUNDS = 1000
MANY_EVENTS = 20_000
MANY_ROWS = 250_000
MIN_COLUMNS = 10
SHALLOW = 6
_SETTLED = ("learning_rate", "max_depth", "colsample_bytree")
_NOT_OF_TREES = {"n_estimators", "early_stopping_rounds", "device", "rate_drop", "majority_share"}
_LINEAR_ROUNDS = 100
_MORE_ROWS = 1.2
"""The last fit sees more rows than a fold did, which bear more rounds."""


class XGBoost(Learner):
    uses_barrier: ClassVar[bool] = True
    space: ClassVar[Space] = {
        "learning_rate": Range(low=0.02, high=0.4, log=True),
        "max_depth": Range(low=2, high=9),
        "min_child_weight": Range(low=0.1, high=30, log=True),
        "gamma": Range(low=0.001, high=5, log=True),
        "reg_alpha": Range(low=0.001, high=10, log=True),
        "reg_lambda": Range(low=0.1, high=50, log=True),
        "subsample": Range(low=0.5, high=1),
        "colsample_bytree": Range(low=0.2, high=1),
    }

    booster: Literal["gbtree", "dart", "gblinear"] = "gbtree"
    rate_drop: float = Field(0.05, ge=0, le=1)
    device: Literal["cpu", "cuda"] = "cpu"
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
    half_life: Duration | None = None
    majority_share: Share | None = None

    @field_validator("half_life")
    @classmethod
    def _has_a_length(cls, half_life: str | None) -> str | None:
        if half_life and not seconds(half_life):
            raise ValueError(f"a half-life of {half_life} leaves no weight. Give 1s or more.")
        return half_life

    @property
    def given(self) -> set[str]:
        return set(self.model_dump(exclude_unset=True, exclude_none=True))

    @property
    def uses_gpu(self) -> bool:
        return self.device == "cuda"

    def fit(self, training: TrainingSet) -> TreeModel | LinearModel:
        training = self._sampled(training)
        if self.half_life:
            training = weigh_by_recency(training, self.half_life)
        params = self._params(training.counts, training.width)
        params.setdefault("base_score", training.rate)
        params = {
            n: value for n, value in params.items() if n not in ("half_life", "majority_share")
        }
        rounds, patience = params.pop("n_estimators"), params.pop("early_stopping_rounds")
        params |= {"objective": "binary:logistic", "updater": None}
        if self.booster == "gblinear":
            # Its penalties are per row, where a tree's are for all rows together.
            params |= {name: params[name] / training.weight for name in ("reg_alpha", "reg_lambda")}
            params["updater"] = "coord_descent"
        trainer = BoosterTrainer(params, rounds, None if self.n_estimators else patience)
        booster = trainer.fit(training)
        if self.booster != "gblinear":
            return TreeModel.of(booster, "log_odds")
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        *weights, bias = model["weights"]
        start = log(params["base_score"] / (1 - params["base_score"]))
        return LinearModel(intercept=start + bias, coefficients=weights)

    def tree_params(self, size: ClassCounts, width: int) -> dict[str, Any]:
        """What shapes the trees of a fit on so many rows and columns, and `half_life`."""
        return {
            n: value for n, value in self._params(size, width).items() if n not in _NOT_OF_TREES
        }

    def settled(self, training: TrainingSet) -> Self:
        params = self._params(self._sampled(training).counts, training.width)
        return self.model_copy(update={name: params[name] for name in _SETTLED})

    def for_refit(self, fold_fits: Sequence[Predictor]) -> Self:
        rounds = mean(
            fit.rounds if isinstance(fit, TreeModel) else _LINEAR_ROUNDS for fit in fold_fits
        )
        chosen = self.n_estimators or round(rounds * _MORE_ROWS)
        return self.model_copy(update={"n_estimators": chosen})

    def _sampled(self, training: TrainingSet) -> TrainingSet:
        share = self.majority_share or 1
        return sample_majority(training, share) if share < 1 else training

    def _params(self, size: ClassCounts, width: int) -> dict[str, Any]:
        """Few events call for shallow trees on few columns each, and fine bins to isolate them.
        Deep trees have too many nodes to afford those bins."""
        many = size.bad >= MANY_EVENTS
        is_coarse = many or (self.max_depth or 0) > SHALLOW
        defaults = {
            "n_estimators": MAX_ROUNDS,
            "learning_rate": 0.1 if size.rows >= MANY_ROWS else 0.05,
            "max_depth": 6 if many else 4,
            "colsample_bytree": min(1, max(0.8 if many else 0.3, MIN_COLUMNS / max(1, width))),
            "max_bin": (128 if many and size.rows >= LARGE_ROWS else 256) if is_coarse else 1024,
        }
        return defaults | self.model_dump(exclude_none=True)
