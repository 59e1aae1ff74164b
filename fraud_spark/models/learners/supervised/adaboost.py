"""Gentle AdaBoost (Friedman, Hastie and Tibshirani, 2000), with XGBoost growing the trees.

Each tree fits the labels, as -1 and 1, by least squares under the weights exp(-label * margin / 2).
That is a Newton step on the exponential loss, so it is an objective that XGBoost can take.
"""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from fraud_spark.config.search import Range, Space
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Learner, Share, TrainingSet
from fraud_spark.models.trees.distributed import BoosterTrainer, bins_for

if TYPE_CHECKING:
    from xgboost import DMatrix


_LARGEST_EXPONENT = 30


class AdaBoost(Learner):
    uses_barrier: ClassVar[bool] = True
    space: ClassVar[Space] = {
        "n_estimators": Range(low=30, high=400, log=True),
        "learning_rate": Range(low=0.05, high=1, log=True),
        "max_depth": Range(low=1, high=3),
    }

    n_estimators: int = Field(100, ge=1)
    learning_rate: Share = 0.5
    max_depth: int = Field(1, ge=1, le=30)
    max_bin: int | None = Field(None, ge=2)

    def fit(self, training: TrainingSet) -> TreeModel:
        params = self.model_dump(exclude={"n_estimators"}) | {
            "objective": "binary:logistic",  # Only to read `base_score` as a probability.
            "base_score": training.rate,
            "max_bin": self.max_bin or bins_for(training),
            "reg_lambda": 1e-6,
            "min_child_weight": 1e-3,
        }
        boost = BoosterTrainer(params, self.n_estimators, objective=_exponential)
        return TreeModel.of(boost.fit(training), "log_odds")


def _exponential(margin: np.ndarray, rows: "DMatrix") -> tuple[np.ndarray, np.ndarray]:
    sign, given = 2 * rows.get_label() - 1, rows.get_weight()
    weight = np.exp(np.minimum(-sign * margin.ravel() / 2, _LARGEST_EXPONENT))
    weight *= given if len(given) else 1
    return -sign * weight / 2, weight / 4
