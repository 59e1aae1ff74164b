import numpy as np
import pyarrow as pa
import pytest
import xgboost

from fraud_spark.inference.contributions import contributions
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.inference.reasons import Explainer, Wording
from fraud_spark.inference.transforms.encoding import OneHotEncoderModel, TargetEncoderModel
from fraud_spark.inference.transforms.imputation import ImputerModel
from fraud_spark.inference.transforms.reduction import PcaModel

TYPICAL = {"amount": 10.0, "ratio": 1.0, "kind": "shop"}
DENSE = [
    ImputerModel(numbers={"amount": 10, "ratio": 1}, categories={}, flagged=["amount"]),
    OneHotEncoderModel(levels={"kind": ["shop", "web"]}),
]
WEIGHTS = [0.1, 1, 5, -1, 2, 0]  # amount, ratio, amount is missing, shop, web, other
ROWS = pa.record_batch(
    [
        pa.array([50.256, None, 10, 5], pa.float32()),
        pa.array([6.24, 0.5, 1, 1], pa.float32()),
        pa.array(["web", "new", "shop", "shop"]),
    ],
    ["amount", "ratio", "kind"],
)
BY_HAND = [[4.0256, 5.24, 3], [5, -0.5, 1], [0, 0, 0], [-0.5, 0, 0]]


def pipeline(steps, predictor):
    return PipelineModel(
        numbers=["amount", "ratio"], categories=["kind"], steps=steps, predictor=predictor
    )


@pytest.mark.parametrize("reduced", [False, True])
def test_linear_terms_sum_back_to_their_source_columns(reduced):
    """A rotation changes nothing, so the method for mixed columns must agree with exact terms."""
    rotation = (
        np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0] if reduced else np.eye(6)
    )
    pca = [PcaModel(means=[0] * 6, loadings=rotation.tolist(), explained_variance=[])] * reduced
    model = pipeline(
        DENSE + pca, LinearModel(intercept=0, coefficients=(WEIGHTS @ rotation).tolist())
    )
    np.testing.assert_allclose(contributions(model, TYPICAL)(ROWS), BY_HAND, atol=1e-4)


@pytest.mark.parametrize("exact", [False, True])
def test_tree_contributions_add_up_to_the_margin(exact):
    matrix = np.random.default_rng(0).uniform(0, [60, 8, 1], (500, 3))
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(matrix, matrix[:, 1] + matrix[:, 2]), 5)
    rates = TargetEncoderModel(prior=0.5, rates={"kind": {"shop": 0.1, "web": 0.9}})
    model = pipeline([rates], TreeModel.of(booster, "log_odds"))
    added = contributions(model, TYPICAL, exact)(ROWS)
    assert np.ptp(model.load()(ROWS) - added.sum(axis=1)) < 1e-5
    assert added[0].argmax() == 1


def reasons(scores, ratio):
    model = pipeline(DENSE, LinearModel(intercept=0, coefficients=WEIGHTS))
    wordings = {name: Wording(f"{name} is ", "", f"{name} is missing") for name in TYPICAL}
    explainer = Explainer(model, TYPICAL, wordings | {"ratio": ratio}, threshold=0.5)
    return explainer.load()(ROWS, np.array(scores)).to_pylist()


def test_alerts_alone_get_their_strongest_reasons_in_words():
    assert reasons([0.9, 0.5, 0.1, 0.7], Wording("amount is ", "x the mean", "")) == [
        ["amount is 6.2x the mean", "amount is 50.26", "kind is web"],
        ["amount is missing", "kind is new"],
        None,
        ["amount is 1x the mean"],
    ]


def test_a_code_is_given_by_its_name_if_it_has_one():
    coded = reasons([1] * 4, Wording("grade is ", "", "", codes="AB"))
    assert [coded[row][0] for row in (0, 3)] == ["grade is 6.24", "grade is A"]


def test_a_batch_without_alerts_has_no_reasons():
    assert reasons([0] * 4, Wording("", "", "")) == [None] * 4
