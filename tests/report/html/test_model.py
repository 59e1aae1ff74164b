import numpy as np
import pyarrow as pa
import pytest
import xgboost

from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.report.html.data import FeatureEffects
from fraud_spark.report.html.formatting import share
from fraud_spark.report.html.model import model_page

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}'\"<!--"


@pytest.fixture(scope="module")
def facts(facts_of):
    return facts_of(text=MARKUP, alerts={"lowest_cost": True, "review_cost": 8})


@pytest.fixture(scope="module")
def report(facts, opened):
    return opened(model_page(facts))


def test_every_chart_is_drawn_with_no_complaint_and_no_request(report):
    marks = report.marks_by_chart()
    assert len(marks) == 21
    assert all(marks)
    assert (report.complaints, report.requests) == ([], [])


def test_text_from_the_data_stays_text(report):
    assert report.page.inner_text("h1") == MARKUP
    assert f"channel={MARKUP}" in report.text
    assert report.page.locator("img").count() == 0
    assert report.page.locator("svg text", has_text="</script>").count() >= 2


def test_the_summary_gives_the_test_metrics_and_the_money(facts, report):
    summary, metrics = report.page.inner_text("#section-1"), facts.shown.metrics
    auc = metrics["roc_auc"]
    assert '"xgboost" is the best of 2 models' in summary
    assert f"{auc.low:.3f} to {auc.high:.3f}" in summary
    assert f"{metrics['amount_missed'].value:,.0f} missed" in summary
    assert f"{8 * metrics['alerts'].value:,.0f} spent" in summary


def test_secrets_in_the_config_are_masked(report):
    assert "hunter2" not in report.page.content()
    assert "s3a://me:***@data" in report.text


def test_the_page_fits_a_phone(report):
    report.page.set_viewport_size({"width": 390, "height": 800})
    assert report.page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize(
    ("case", "warnings"),
    [
        ({"test_offset": None, "amounts": False}, ["There are no test rows", "so little is known"]),
        ({"test_offset": -99}, ["one class only"]),
        ({"test_offset": -6}, ["they are too low"]),
        ({"alerts": {"lowest_cost": True, "review_cost": 1e6}}, ["Expect no alerts"]),
    ],
)
def test_thin_evidence_is_drawn_and_said(facts_of, opened, case, warnings):
    report = opened(model_page(facts_of(size=2000, **case)))
    assert report.complaints == []
    assert "nan" not in report.text.lower().split()
    for warning in warnings:
        assert warning in report.page.inner_text("#section-1")


def test_ten_times_the_rows_make_no_larger_a_page(facts_of):
    small, large = (len(model_page(facts_of(size=size))) for size in (10_000, 100_000))
    assert large < 1.02 * small


@pytest.mark.parametrize(("trees", "method"), [(2, "Exact SHAP"), (200, "Path contributions")])
def test_large_trees_get_the_cheaper_method_and_say_so(trees, method):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(5000, 2)).astype("float32")
    forest = {"max_depth": 12, "num_parallel_tree": trees, "subsample": 0.6, "nthread": 1}
    booster = xgboost.train(forest, xgboost.DMatrix(matrix, random.random(5000)), 1)
    predictor = TreeModel.of(booster, "probability")
    pipeline = PipelineModel(numbers=["a", "b"], categories=[], steps=[], predictor=predictor)
    effects = FeatureEffects.of(
        pipeline, {"a": 0, "b": 0}, pa.record_batch(list(matrix.T), ["a", "b"])
    )
    assert effects.method.startswith(method)
    unexplained = booster.inplace_predict(np.column_stack(effects.rows.columns))
    assert np.ptp(unexplained - effects.terms.sum(axis=1)) < 1e-4


def test_a_rare_share_never_reads_as_none_or_all():
    shares = [0, 0.00017, 0.0123, 0.5, 0.9996, 1]
    assert [*map(share, shares)] == ["0%", "0.017%", "1.2%", "50.0%", "99.960%", "100%"]
