"""A refitted model's scores must mean what the tested fit's did. Plain XGBoost, and no Spark."""

import numpy as np
import pyarrow as pa
import pytest
import xgboost

from fraud_spark.evaluation.metrics.curve import Curve
from fraud_spark.inference.calibration import CalibrationModel
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.inference.predictors.voting import VotingModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.models.training.refit import RecombinedRows, calibrate_refit, match_shares

NAMES = [*"abcdef"]
CALIBRATION = CalibrationModel(intercept=-0.5, knots=[-2], slopes=[0.7, 0.9])


def payments(size, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(len(NAMES), size)).astype("float32")
    bad = random.logistic(size=size) < 1.2 * x[0] + 0.8 * x[1] * x[2] - 3.5
    columns = {"_label": bad.astype("float32"), "_weight": np.ones(size)}
    return pa.record_batch(dict(zip(NAMES, x, strict=True)) | columns)


KNOWN, NEW = payments(20_000, 0), payments(60_000, 1)


def pipeline(predictor, **fields):
    return PipelineModel(numbers=NAMES, categories=[], steps=[], predictor=predictor, **fields)


def boosted(rows, rounds, **fields):
    matrix = xgboost.DMatrix(np.column_stack([rows[name] for name in NAMES]), rows["_label"])
    params = {"objective": "binary:logistic", "max_depth": 10, "eta": 0.1, "nthread": 1}
    return pipeline(TreeModel.of(xgboost.train(params, matrix, rounds), "log_odds"), **fields)


def entry(name, model):
    """With a threshold that 2% of new rows reach."""
    scores = np.sort(model.load()(NEW))[::-1]
    rows = np.arange(1.0, len(scores) + 1)
    curve = Curve(scores, rows, scores.cumsum(), rows, rows)
    return LeaderboardEntry(name, model, scores[len(scores) // 50], curve, [])


def refit(entries, refitted):
    rows = RecombinedRows.of(KNOWN, entries[0].pipeline.load()(KNOWN), 30_000, 0)
    return calibrate_refit(entries, refitted, rows)


def test_a_deep_model_that_knows_its_rows_by_heart_alerts_as_often_on_new_ones():
    tested = entry("trees", boosted(KNOWN[:12_800], 50, calibration=CALIBRATION))
    refitted = refit([tested], {"trees": boosted(KNOWN, 60)})
    scores = refitted.load()(NEW)
    assert np.mean(refitted.load()(KNOWN) >= tested.threshold) > 0.03
    assert np.mean(scores >= tested.threshold) == pytest.approx(0.02, rel=0.15)
    assert scores.mean() == pytest.approx(tested.curve.threshold.mean(), rel=0.05)


def test_each_member_of_a_vote_keeps_its_own_scale():
    def line(column, slope, **fields):
        return pipeline(
            LinearModel(intercept=-3, coefficients=(slope * np.eye(6)[column]).tolist()), **fields
        )

    members = [line(column, 1, calibration=CALIBRATION) for column in (0, 1)]
    vote = pipeline(VotingModel(weights=[1, 1]), members=members, calibration=CalibrationModel())
    entries = [*map(entry, ("vote", "a", "b"), (vote, *members))]
    refitted = refit(entries, {"a": line(0, 3), "b": line(1, 0.5)})
    found, expected = refitted.load()(NEW), vote.load()(NEW)
    assert refitted.members[0].predictor.coefficients[0] == 3
    assert np.median(np.abs(found / expected - 1)) < 0.01


def test_the_leaf_at_the_threshold_still_alerts_when_its_margin_falls():
    tested, refitted = (np.repeat(m, [900, 60, 40]) for m in ([-4, -1, 1.0], [-4.2, -1.3, 1.1]))
    threshold = CALIBRATION.probability(np.array([-1.0]))[0]
    found = match_shares(CALIBRATION, tested, refitted, np.ones(1000), [threshold, 0])
    assert np.sum(found.probability(refitted) >= threshold) == 100
    assert found.probability(refitted) == pytest.approx(CALIBRATION.probability(tested), rel=0.2)
    assert min(found.slopes) > 0
