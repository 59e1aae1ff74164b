from datetime import date

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from fraud_spark.evaluation.backtest.ageing import AGES, age_effects, first_clear_loss
from fraud_spark.evaluation.backtest.schedule import Schedule
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.report.backtest import retraining_advice

MONTHLY = Schedule(date(2024, 1, 1), date(2025, 1, 1), "1m")


def effects(loss_at, periods=12, metric="roc_auc", seed=0):
    """Periods differ in difficulty, models in luck, and each pair of them by chance."""
    random = np.random.default_rng(seed)
    level, luck = random.normal(0.8, 0.05, periods), random.normal(0, 0.002, periods)
    by_age = {
        (f"p{period}", age): {
            metric: Metric(
                level[period] + luck[period - age] - loss_at(age) + random.normal(0, 0.002)
            )
        }
        for period in range(periods)
        for age in (0, *AGES)
        if age <= period
    }
    return age_effects(by_age, metric)


def test_the_interval_of_an_age_is_students():
    effect = effects(lambda age: 0.01 * age)[1]
    expected = ttest_1samp(list(effect.by_period.values()), 0).confidence_interval()
    assert (effect.mean.low, effect.mean.high) == pytest.approx(tuple(expected))


def test_the_advice_is_to_retrain_before_the_loss_sets_in():
    advice = retraining_advice(effects(lambda age: 0.05 * (age >= 3)), MONTHLY)
    assert advice.startswith("Retrain at least every 3 months. Keeping a model 3 months longer")


def test_for_log_loss_it_is_a_rise_that_is_a_loss():
    rising, falling = (effects(lambda age, s=s: s * age, metric="log_loss") for s in (-0.05, 0.05))
    assert retraining_advice(rising, MONTHLY).startswith("Retrain at least every month.")
    assert "do not point to a schedule" in retraining_advice(falling, MONTHLY)


def test_a_model_that_does_not_age_is_seldom_said_to():
    alarms = [first_clear_loss(effects(lambda age: 0, seed=seed)) for seed in range(400)]
    assert np.mean([alarm is not None for alarm in alarms]) < 0.07


def test_two_periods_give_no_advice():
    assert "too few periods" in retraining_advice(effects(lambda age: 0.3 * age, 2), MONTHLY)
