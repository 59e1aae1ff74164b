import numpy as np
import pytest

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.models.learners.supervised.xgboost import XGBoost
from fraud_spark.models.tuning.race import Entrant, Race
from fraud_spark.models.tuning.race_sample import RaceFold, RaceSample

ROWS = 4000
X = dict(zip("abcdef", np.random.default_rng(0).normal(size=(6, ROWS)), strict=True))
TIME = np.arange(ROWS) / ROWS


def race_on(log_odds, at_once=2):
    label = (np.random.default_rng(1).logistic(size=ROWS) < log_odds) * 1.0
    fold = RaceFold(TIME < 0.75, TIME >= 0.75, X)
    return Race(RaceSample([fold], label, np.ones(ROWS), 100 * (1 - TIME)), 0, at_once)


def plain(columns, **given):
    return Entrant([*columns], XGBoost(**given).tree_params(ClassCounts(ROWS, 1000), len(columns)))


def test_only_the_features_that_help_are_added():
    race = race_on(X["a"] + X["b"] + X["c"])
    groups = {"first": ["b"], "second": ["c"], "noise": ["d", "e", "f"]}
    assert race.add_features(plain("a"), groups) == ["first", "second"]


def test_features_that_help_are_not_removed():
    assert not race_on(X["a"] + X["b"]).remove_features(plain("ab"), "fewer", ["b"])


def test_the_default_stays_where_the_labels_are_noise():
    assert race_on(np.zeros(ROWS)).choose_params(plain("abc"), given=())[0] == {}


def test_an_interaction_of_five_columns_gets_deep_trees():
    race = race_on(6 * np.prod([np.sign(X[name] + 0.3) for name in "abcde"], axis=0))
    assert race.choose_params(plain("abcde"), ["half_life"])[0]["max_depth"] > 4


def test_a_given_parameter_is_not_raced():
    race = race_on(3 * np.sign(X["a"] * X["b"]))
    race.choose_params(plain("ab", max_depth=1), ["max_depth", "half_life"])
    assert race.outcomes
    assert not [outcome for outcome in race.outcomes if "max_depth" in outcome.title]


def test_a_pattern_that_changes_gets_a_short_half_life():
    race = race_on(2 * np.where(TIME < 0.5, X["a"], X["b"]))
    given = ["max_depth", "min_child_weight", "reg_lambda"]
    assert race.choose_params(plain("ab"), given)[0] == {"half_life": "20d"}


@pytest.mark.parametrize(
    ("log_odds", "dropped"),
    [(X["a"] + X["b"], []), (2 * np.abs(X["a"]) - 2, ["logistic_regression"])],
)
def test_logistic_regression_is_dropped_only_where_it_is_hopeless(log_odds, dropped):
    race = race_on(log_odds)
    _, fit = race.choose_params(plain("ab"), [*plain("ab").params, "half_life"])
    assert race.hopeless(["a", "b"], fit, ["logistic_regression"]) == dropped


def test_the_result_does_not_depend_on_the_cores():
    races = [race_on(X["a"] + X["b"], at_once) for at_once in (1, 3)]
    for race in races:
        race.add_features(plain("a"), {"first": ["b"], "noise": ["c"]})
    assert races[0].outcomes == races[1].outcomes
