"""A weighted sum of other models' log-odds, where validation rows show that it beats the best."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from fraud_spark.evaluation.comparison.paired import SIGNIFICANCE
from fraud_spark.inference.predictors.voting import BlendModel, log_odds_of
from fraud_spark.models.ensembles.voting import Vote

FOLDS = 5
MIN_WEIGHT = 0.1
MIN_GAIN = 0.01
"""As a share of the log loss that the best model saves. Every member must be refitted and scored,
so on many rows a gain beyond chance may still not be worth it."""


class Blend(Vote):
    weights: tuple[float, ...]

    def combine(self, members: Sequence[str], thresholds: Mapping[str, float]) -> BlendModel:
        return BlendModel(weights=list(self.weights))


def blend_weights(scores: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    """A weight for each column of calibrated `scores`, or None if a blend is no better.

    Each row judges weights that were fitted without it.
    """
    order = np.lexsort([*scores.T, label])
    log_odds, label, weight = log_odds_of(scores[order]), label[order], weight[order] / weight.sum()
    best = min((_losses(column, label) for column in log_odds.T), key=weight.dot)
    no_skill = weight @ _losses(log_odds_of(weight @ label), label)

    def is_better(margin: np.ndarray) -> bool:
        gains = best - _losses(margin, label)
        gain = weight @ gains
        chance = NormalDist().inv_cdf(1 - SIGNIFICANCE) * np.linalg.norm(weight * (gains - gain))
        return bool(gain > max(chance, MIN_GAIN * (no_skill - weight @ best)))

    intercept, slopes = _fit(log_odds, label, weight)
    if np.count_nonzero(slopes) < 2 or not is_better(intercept + log_odds @ slopes):
        return None
    held_out, folds = np.empty(len(label)), np.arange(len(label)) % FOLDS
    for fold in range(FOLDS):
        start, fitted = _fit(log_odds, label, weight * (folds != fold))
        held_out[folds == fold] = start + log_odds[folds == fold] @ fitted
    return slopes if is_better(held_out) else None


def _losses(margin: np.ndarray, label: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, margin) - label * margin


def _fit(log_odds: np.ndarray, label: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
    """Logistic regression whose slopes are 0, or at least MIN_WEIGHT of their sum."""
    from scipy.optimize import minimize
    from scipy.special import expit

    design, count = np.column_stack([np.ones(len(label)), log_odds]), log_odds.shape[1]
    weight = weight / (weight @ label or 1)  # The optimiser's tolerance wants a loss of about 1.

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        margin = design @ at
        return weight @ _losses(margin, label), (weight * (expit(margin) - label)) @ design

    best, used = np.r_[0, np.ones(count) / count], np.ones(count, bool)
    while True:
        bounds = [(None, None), *((0, None if is_used else 0) for is_used in used)]
        best = minimize(loss, best, jac=True, method="L-BFGS-B", bounds=bounds).x
        slopes = best[1:]
        if not (small := (slopes > 0) & (slopes < MIN_WEIGHT * slopes.sum())).any():
            return best[0], slopes
        used &= ~small
