"""The contributions of models that are made of other models."""

import numpy as np
import pyarrow as pa
from scipy.special import expit

from fraud_spark.inference.calibration import CalibrationModel
from fraud_spark.inference.contributions import contributions
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.anomaly import KMeansModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.voting import BlendModel, VotingModel
from fraud_spark.inference.reasons import Explainer, Wording

NAMES = ["a", "b", "c"]
TYPICAL = {"a": 1.0, "b": 0.0, "c": 0.0}
VALUES = np.random.default_rng(0).normal(size=(50, 3)).astype("float32")
SLOPES = np.array([[2.0, -1, 0], [0.5, 3, 0]])


def batch(values):
    return pa.record_batch(list(np.float32(values).T.copy()), NAMES)


def pipeline(predictor, **fields):
    return PipelineModel(numbers=NAMES, categories=[], steps=[], predictor=predictor, **fields)


def soft_vote(slopes):
    linear = (LinearModel(intercept=-1, coefficients=row) for row in slopes.tolist())
    members = [pipeline(model, calibration=CalibrationModel()) for model in linear]
    return pipeline(VotingModel(weights=[3, 1]), members=members)


def test_a_soft_votes_add_up_to_its_mean_probability_less_the_typical_rows():
    def mean(values):
        return expit(values @ SLOPES.T - 1) @ [0.75, 0.25]

    added = contributions(soft_vote(SLOPES), TYPICAL)(batch(VALUES))
    np.testing.assert_allclose(added.sum(axis=1), mean(VALUES) - mean(np.eye(3)[0]), atol=1e-6)


def test_each_member_of_a_vote_credits_the_column_that_it_reads():
    added = contributions(soft_vote(np.eye(3)[:2]), TYPICAL)(batch([[3, 2, 9]]))
    expected = [0.75 * (expit(2) - expit(0)), 0.25 * (expit(1) - expit(-1)), 0]
    np.testing.assert_allclose(added, [expected], atol=1e-6)


def test_a_blends_are_the_weighted_sum_of_its_members_even_where_they_cancel():
    blend = pipeline(BlendModel(weights=[0.7, 0.4]), members=soft_vote(SLOPES).members)
    added, margin = contributions(blend, TYPICAL)(batch(VALUES)), blend.load()
    np.testing.assert_allclose(added, (VALUES - [1, 0, 0]) * ([0.7, 0.4] @ SLOPES), atol=1e-4)
    change = margin(batch(VALUES)) - margin(batch([[1, 0, 0]]))
    np.testing.assert_allclose(added.sum(axis=1), change, atol=1e-5)


def test_a_model_that_reads_only_a_detector_gives_the_odd_column_as_its_reason():
    detector = pipeline(KMeansModel(centres=[[1, 0, 0]]), calibration=CalibrationModel())
    model = pipeline(LinearModel(intercept=0, coefficients=[0, 0, 0, 1]), members=[detector])
    wordings = {name: Wording(f"{name} is ", "", "") for name in NAMES}
    reasons = Explainer(model, TYPICAL, wordings, threshold=0).load()
    rows = batch([[1.1, 0.1, 9], [1.1, -7, 0.1]])
    assert reasons(rows, np.ones(2)).to_pylist() == [["c is 9"], ["b is -7"]]
