import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from fraud_spark.config.job import Config
from fraud_spark.models.ensembles.blend import blend_weights
from fraud_spark.models.training.specs import model_specs


def views(size, noises, seed=0):
    """Calibrated scores that each see the true log-odds through noise of their own."""
    random = np.random.default_rng(seed)
    risk = 1.5 * random.normal(size=size) - 3
    label = (random.logistic(size=size) < risk).astype(float)
    seen = [(risk + noise * random.normal(size=size))[:, None] for noise in noises]
    fits = [LogisticRegression(C=1e9).fit(x, label).decision_function(x) for x in seen]
    return expit(np.column_stack(fits)), label


def test_the_weights_are_a_weighted_logistic_regressions_less_a_member_that_adds_little():
    scores, label = views(20_000, [1, 1.3, 12])
    weight = np.random.default_rng(1).integers(1, 4, len(label)).astype(float)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(logit(scores[:, :2]), label, weight)
    assert blend_weights(scores, label, weight) == pytest.approx([*expected.coef_[0], 0], abs=0.005)


def test_noisy_copies_of_the_best_model_are_not_blended_in_by_chance():
    found = [blend_weights(*views(1500, [0, 0.5, 0.5], seed), np.ones(1500)) for seed in range(30)]
    assert sum(weights is not None for weights in found) <= 1


def test_a_gain_beyond_chance_that_is_too_small_to_pay_for_a_second_model_is_left():
    assert blend_weights(*views(400_000, [0.15, 0.15]), np.ones(400_000)) is None


def test_only_the_default_models_are_blended():
    given = {"models": {"a": {"kind": "xgboost"}, "b": {"kind": "random_forest"}}}
    assert [model_specs(Config.checked(c)).blend for c in ({}, given)] == [True, False]
