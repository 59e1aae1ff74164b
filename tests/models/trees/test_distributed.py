"""Trees on a table that counts as large, shared by two workers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.models.learners.supervised import lightgbm
from fraud_spark.models.learners.supervised.adaboost import AdaBoost
from fraud_spark.models.learners.supervised.decision_tree import DecisionTree
from fraud_spark.models.learners.supervised.lightgbm import LightGBM
from fraud_spark.models.learners.supervised.xgboost import XGBoost
from fraud_spark.models.trees import distributed as boosters
from fraud_spark.runtime.frames import checkpoint

COLUMNS = ["x", "b", "c"]
pytestmark = pytest.mark.usefixtures("large")


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(boosters, "LARGE_ROWS", 1000)


@pytest.fixture
def distributed(monkeypatch):
    """The workers meet through XGBoost's collective, as on a cluster."""
    monkeypatch.setattr(boosters, "is_local", lambda _: False)


@pytest.fixture
def rows():
    values = np.random.default_rng(0).random((20_000, 3), np.float32)
    return pd.DataFrame(values, columns=COLUMNS)


def margins(spark, learner, rows, bad, first):
    """`first` marks the rows of the first worker."""
    table = rows.assign(_label=bad.astype("int32"), _fitting=rows.index % 10 > 0, _first=first)
    frame = checkpoint(spark.createDataFrame(table))
    own, rest = (frame.where(rule).coalesce(1) for rule in ("_first", "NOT _first"))
    size, events = int(table._fitting.sum()), int(table._label[table._fitting].sum())
    shared = checkpoint(own.union(rest))
    training = TrainingSet(shared, size, events, size, events / size, workers=2, seed=0)
    return learner.fit(training).load()(rows.to_numpy())


@pytest.mark.usefixtures("distributed")
def test_a_tail_far_thinner_than_a_bin_is_told_from_the_rest(spark, rows):
    bad = rows.x > 0.997  # Even bins would leave four good rows beside each of these.
    found = margins(spark, DecisionTree(min_samples_leaf=1), rows, bad, first=rows.x < 0.5)
    assert average_precision_score(bad, found) > 0.9


@pytest.mark.parametrize(
    ("learner", "risky"),
    [
        (DecisionTree(max_depth=1), "x > 0.9"),
        (DecisionTree(max_depth=1), "x < 0.1"),
        (XGBoost(max_depth=1, learning_rate=1), "x > 0.9"),
        (AdaBoost(n_estimators=1), "x > 0.9"),
    ],
)
@pytest.mark.usefixtures("distributed")
def test_one_split_sends_missing_values_to_the_side_that_they_resemble(spark, rows, learner, risky):
    """Only one of the workers has any missing."""
    missing = rows.b < 0.1
    bad = rows.eval(risky) | missing
    rows = rows.assign(x=rows.x.mask(missing), b=rows.b.to_numpy()[::-1])
    found = margins(spark, learner, rows, bad, first=~missing & (rows.c < 0.5))
    assert found[missing].min() > np.median(found[~bad])
    assert average_precision_score(bad, found) > 0.95


@pytest.mark.usefixtures("distributed")
def test_a_worker_may_have_no_rows(spark, rows):
    rows = rows.assign(b=rows.b.mask(rows.c < 0.1))
    found = margins(spark, DecisionTree(), rows, rows.x > 0.9, first=False)
    assert average_precision_score(rows.x > 0.9, found) > 0.95


@pytest.mark.parametrize("learner", [XGBoost(n_estimators=20), LightGBM(n_estimators=20)])
def test_threads_learn_from_every_workers_rows_and_alike_each_time(spark, rows, learner):
    bad = (rows.x < 0.05) | (rows.x > 0.95)
    found, again = (margins(spark, learner, rows, bad, first=rows.x < 0.5) for _ in range(2))
    assert average_precision_score(bad, found) > 0.95
    np.testing.assert_array_equal(found, again)


def test_lightgbm_learns_the_same_on_one_machine_as_through_synapseml(spark, rows, monkeypatch):
    bad = rows.x + rows.b * rows.c > 1.2
    learner = LightGBM(n_estimators=10, subsample=1, colsample_bytree=1)
    local = margins(spark, learner, rows, bad, first=rows.index % 2 == 0)
    monkeypatch.setattr(lightgbm, "is_local", lambda _: False)
    shared = margins(spark, learner, rows, bad, first=rows.index % 2 == 0)
    assert np.median(np.abs(local - shared)) < 0.05
