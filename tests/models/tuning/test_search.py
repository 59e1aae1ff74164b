import numpy as np
import optuna
import pytest

from fraud_spark.models.tuning.harmony import HarmonySampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


def bowl(trial):
    x, rate = trial.suggest_float("x", -5, 5), trial.suggest_float("rate", 1e-4, 1, log=True)
    depth, way = trial.suggest_int("depth", 1, 12), trial.suggest_categorical("way", [*"abc"])
    return (x - 2) ** 2 + (np.log10(rate) + 3) ** 2 + (depth - 9) ** 2 / 4 + (way != "b")


def searched(sampler, trials):
    study = optuna.create_study(sampler=sampler)
    study.optimize(bowl, trials)
    return study


def test_harmony_gets_nearer_the_bottom_of_a_bowl_than_chance_does():
    best = [
        np.median([searched(sampler(seed=seed), 80).best_value for seed in range(7)])
        for sampler in (HarmonySampler, optuna.samplers.RandomSampler)
    ]
    assert best[0] < best[1] / 3


@pytest.mark.parametrize("nudge_rate", [0, 1])
def test_a_value_comes_from_the_best_trials_and_is_nudged_within_its_reach(nudge_rate):
    trials = searched(HarmonySampler(4, 1, nudge_rate, nudge_size=0.05), 30).trials
    for number in range(4, 30):
        memory = sorted(trials[:number], key=lambda trial: trial.value)[:4]
        nearest = min(abs(trials[number].params["x"] - trial.params["x"]) for trial in memory)
        assert 0 < nearest <= 0.5 if nudge_rate else nearest == 0


class Journal(list):
    """Dies once it holds `dies_at` trials."""

    dies_at = None

    def read(self):
        return list(self)

    def add(self, trials):
        self += trials
        if len(self) == self.dies_at:
            raise KeyboardInterrupt


def test_a_search_beats_a_poor_start_and_goes_on_after_a_kill_as_if_unbroken(bench):
    space = {"max_depth": {"low": 1, "high": 5}, "max_bin": [32, 64]}
    search = {"trials": 5, "folds": 2, "memory_size": 2, "space": space}
    model = {"m": {"kind": "adaboost", "params": {"n_estimators": 1}, "search": search}}
    unbroken, journal = bench.fit(model)["m"], Journal()
    journal.dies_at = 4
    with pytest.raises(KeyboardInterrupt):
        bench.fit(model, journal=lambda _: journal)
    first = journal[0]
    resumed = bench.fit(model, journal=lambda _: journal)["m"]
    assert resumed.trials[0] is first
    assert [(t.params, t.values) for t in resumed.trials] == [
        (t.params, t.values) for t in unbroken.trials
    ]
    assert len(resumed.trials) == 6
    assert min(trial.value for trial in resumed.trials) < 0.9 * first.value
    assert resumed.validation("roc_auc") > 0.9


def test_parameters_that_a_model_refuses_lose_their_trial_only(bench):
    search = {"trials": 1, "folds": 2, "space": {"min_child_weight": [1e6]}}
    model = {"m": {"kind": "lightgbm", "params": {"n_estimators": 3}, "search": search}}
    first, refused = bench.fit(model)["m"].trials
    assert first.failure is None
    assert "stopped after 1 of 3 trees" in refused.failure
    assert refused.value > first.value


def test_a_budget_in_minutes_ends_the_search(bench):
    search = {"minutes": 1e-5, "sampler": "tpe", "folds": 2}
    assert len(bench.fit({"m": {"kind": "decision_tree", "search": search}})["m"].trials) == 2
