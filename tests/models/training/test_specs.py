import re

import pytest

from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput
from fraud_spark.models.training.resources import gpu_problem
from fraud_spark.models.training.specs import model_specs

TWO = {"a": {"kind": "xgboost"}, "b": {"kind": "pca_error"}}


def test_a_grid_makes_every_model_for_every_cell_with_its_steps_in_order():
    grid = [{"plain": [], "smote": [{"kind": "smote"}]}, {"all": [], "pca": [{"kind": "pca"}]}]
    models = {
        "a": {"kind": "mlp"},
        "b": {"kind": "bagging"},
        "v": {"kind": "hard_vote", "members": ["a", "b"]},
    }
    found = model_specs(Config.checked({"models": models, "grid": grid}))
    assert len(found.names) == 12
    assert [step.slot for step in found.specs[-1].steps[-2:]] == ["smote", "pca"]
    assert {ensemble.name: ensemble.members for ensemble in found.ensembles[0]}["v/smote/all"] == (
        "a/smote/all",
        "b/smote/all",
    )


def test_a_vote_without_members_takes_every_other_model_of_its_cell():
    config = Config.checked(
        {"models": TWO | {"v": {"kind": "soft_vote"}}, "grid": [{"x": [], "y": []}]}
    )
    assert [ensemble.members for ensemble in model_specs(config).ensembles[0]] == [
        ("a/x", "b/x"),
        ("a/y", "b/y"),
    ]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"kind": "soft_vote", "members": ["a", "aa"]}, 'no such model. Did you mean "a"'),
        ({"kind": "soft_vote", "members": ["a"]}, "at least two"),
        ({"kind": "hard_vote", "members": ["a", "a"]}, 'names "a" twice'),
        ({"kind": "hard_vote", "members": ["a", "m"]}, "among its own members"),
        ({"kind": "soft_vote", "params": {"weights": [1, 2, 3]}}, "3 weights for 2 members"),
        ({"kind": "soft_vote", "steps": [{"kind": "pca"}]}, "takes no `steps`"),
        ({"kind": "xgboost", "members": ["a", "b"]}, "takes no `members`"),
        ({"kind": "xgboost", "detectors": ["a"]}, "not a kind that learns without labels"),
        ({"kind": "pca_error", "steps": [{"kind": "smote"}]}, "its step smote reads them"),
        ({"kind": "mlp", "steps": [{"kind": "class_weights"}]}, "mlp takes no weights"),
        ({"kind": "bagging", "params": {"engine": "spark", "device": "cuda"}}, "cannot use a GPU"),
        ({"kind": "pca_error", "params": {"components": 2, "variance": 0.9}}, "not both"),
        (
            {"kind": "pca_error", "search": {"space": {"components": [2], "variance": [0.9]}}},
            "not both",
        ),
        ({"kind": "naive_bayes", "search": {}}, "search.space is required"),
        ({"kind": "xgboost", "search": {"space": {"max_dept": [1]}}}, 'Did you mean "max_depth"'),
        (
            {"kind": "xgboost", "search": {"space": {"subsample": {"low": 0.5, "high": 2}}}},
            "less than or equal to 1",
        ),
        ({"kind": "xgboost", "search": {"space": {"gamma": 3}}}, "takes {low, high} or a list"),
        (
            {"kind": "xgboost", "params": {"gamma": 1}, "search": {"space": {"gamma": [1]}}},
            "also fixed",
        ),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_any_work(model, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        model_specs(Config.checked({"models": TWO | {"m": model}}))


@pytest.mark.parametrize(
    ("settings", "workers", "problem"),
    [
        ({"spark.master": "local[4]"}, 1, None),
        ({"spark.master": "local[4]"}, None, "workers: 1"),
        ({}, 2, "spark.executor.resource.gpu.amount=1"),
        ({"spark.executor.resource.gpu.amount": "1"}, 2, "spark.task.resource.gpu.amount=1"),
        (
            {"spark.executor.resource.gpu.amount": "1", "spark.task.resource.gpu.amount": "0.5"},
            2,
            "of its own",
        ),
        (
            {"spark.executor.resource.gpu.amount": "2", "spark.task.resource.gpu.amount": "1"},
            2,
            None,
        ),
    ],
)
def test_each_worker_of_a_gpu_fit_needs_its_own(settings, workers, problem):
    found = gpu_problem({"spark.master": "yarn"} | settings, workers)
    assert found is None if problem is None else problem in found
