"""`columns.weight` in the fit. The good rows of one channel were thinned to a tenth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.folds import Fold
from fraud_spark.errors import BadInput
from fraud_spark.features.preprocessing.resampling import ClassWeights
from fraud_spark.features.preprocessing.selection import correlations
from fraud_spark.features.preprocessing.target_encoder import TargetEncoder
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.models.learners.supervised import logistic_regression
from fraud_spark.models.training.preprocess import Preprocessor
from fraud_spark.models.training.specs import model_specs
from fraud_spark.runtime.frames import checkpoint

PAIR = pa.record_batch({"x": np.zeros(2, "float32"), "channel": ["shop", "web"]})


@pytest.fixture(scope="module")
def preprocessor(spark):
    """Of 10,000 rows each, shop has 200 frauds and web has 600."""
    counts = [200, 980, 600, 9400]
    cells = {
        "channel": ["shop"] * 2 + ["web"] * 2,
        "_label": [1, 0] * 2,
        "_weight": [1.0, 10, 1, 1],
    }
    table = pd.DataFrame({name: np.repeat(own, counts) for name, own in cells.items()})
    noise = np.random.default_rng(0).normal(size=len(table)).astype("float32")
    rows = spark.createDataFrame(table.assign(x=noise, _id=table.index.astype(str))).coalesce(1)
    return Preprocessor(checkpoint(rows), Fold.whole(ClassCounts(len(table), 800)), 1, 0)


def reweighted(preprocessor, weight):
    return replace(preprocessor, rows=preprocessor.rows.withColumn("_weight", weight))


def margins(preprocessor, kind, **params):
    (spec,) = model_specs(Config.checked({"models": {"m": {"kind": kind, "params": params}}})).specs
    training = preprocessor.training_set(spec.steps, [], spec.learner.takes_weights)
    fitted = {"steps": list(training.transforms), "predictor": spec.learner.fit(training)}
    return PipelineModel(numbers=["x"], categories=["channel"], **fitted).load()(PAIR)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("xgboost", {"n_estimators": 20, "learning_rate": 0.5, "max_depth": 1}),
        ("logistic_regression", {"max_iter": 10}),
        ("mlp", {"max_iter": 15, "hidden": [2]}),
    ],
)
def test_a_fit_finds_the_odds_ratio_of_the_weighted_rows(preprocessor, kind, params):
    shop, web = margins(preprocessor, kind, **params)
    assert web - shop == pytest.approx(np.log(600 / 9400 / (200 / 9800)), abs=0.2)


def test_logistic_regression_beyond_its_sample_reaches_the_fit_on_all_rows_in_two_passes(
    preprocessor, monkeypatch
):
    expected = margins(preprocessor, "logistic_regression")
    monkeypatch.setattr(logistic_regression, "DRIVER_ROWS", 1000)
    found = margins(preprocessor, "logistic_regression", max_iter=2)
    assert found == pytest.approx(expected, abs=0.001)


def test_the_unit_of_the_weights_changes_nothing(preprocessor):
    scaled = reweighted(preprocessor, F.col("_weight") / 7000)
    found, again = (margins(own, "xgboost", n_estimators=5) for own in (preprocessor, scaled))
    assert found.tolist() == again.tolist()


def test_target_encoding_gives_the_weighted_rates(preprocessor):
    (fitted_transform,) = preprocessor.training_set((TargetEncoder(),)).transforms
    assert fitted_transform.prior == pytest.approx(0.04)
    assert fitted_transform.rates["channel"] == pytest.approx(
        {"shop": 202 / 10_050, "web": 602 / 10_050}
    )


def test_a_balancing_step_reaches_its_ratio_and_keeps_the_weights_within_a_class(preprocessor):
    training = preprocessor.training_set((ClassWeights(),))
    good = dict(training.rows.where("_label = 0").groupBy("channel").sum("_fit_weight").collect())
    assert training.rate == pytest.approx(0.5)
    assert good["shop"] / good["web"] == pytest.approx(9800 / 9400)


def test_a_model_without_labels_learns_from_rows_drawn_by_weight(preprocessor):
    training = replace(preprocessor, stratify=False).training_set((), takes_weights=False)
    shop = training.rows.where("channel = 'shop'").count()
    assert shop / training.size == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("weight", "message"),
    [("IF(_label = 1, NULL, 1D)", "in 800 training rows"), ("double(_label)", "of one class")],
)
def test_unusable_weights_are_refused_before_a_fit(preprocessor, weight, message):
    with pytest.raises(BadInput, match=message):
        reweighted(preprocessor, F.expr(weight)).training_set(())


def test_weighted_correlations_are_those_of_the_rows_repeated():
    random = np.random.default_rng(0)
    matrix, weight = random.normal(size=(200, 4)).cumsum(axis=1), random.integers(1, 5, 200)
    matrix[::3, 1], matrix[:, 3] = np.nan, 0.1
    expected = pd.DataFrame(matrix.repeat(weight, axis=0)).corr().fillna(0).to_numpy()
    assert correlations(matrix, weight) == pytest.approx(expected)
