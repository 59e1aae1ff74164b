import pandas as pd
import pytest

from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.metrics import write_period_metrics
from fraud_spark.store.warehouse import Warehouse
from tests.projects import Project, made_payments
from tests.report.html import conftest as browser

WEEKS = ["2024-01-15/2024-01-22", "2024-01-22/2024-01-29", "2024-01-29/2024-02-05"]
opened = browser.opened


@pytest.fixture(scope="module")
def rows():
    """The pattern reverses as the second week begins."""
    rows = made_payments(40_000).drop(columns=["card", "channel"])
    return rows.assign(risk=rows.risk.where(rows["at"] < "2024-01-22", -rows.risk))


@pytest.fixture(scope="module")
def tested(spark, tmp_path_factory, rows):
    trees = {"kind": "xgboost", "params": {"n_estimators": 10, "max_depth": 2}}
    project = Project(tmp_path_factory.mktemp("backtest"))
    project.configure(models={"trees": trees}, label_delay="1d").save(rows)
    stale = {"model_version": "backtest", "model": "retrained", "source": "cards"}
    write_period_metrics(
        Warehouse(StoragePath(spark, str(project.out))),
        stale | {"split": "backtest"},
        {"2023-12": {"roc_auc": Metric(1.0)}},
    )
    dates = ["--from", "2024-01-15", "--until", "2024-02-05"]
    project.job("backtest", *dates, "--every", "1w", "--train-window", "6d")
    return project


def measured(project, name):
    metrics = project.table("metrics").query("metric == @name and split == 'backtest'")
    return metrics.pivot(index="period", columns="model", values="value")


def test_retraining_recovers_from_a_change_that_it_could_not_foresee(tested):
    auc = measured(tested, "roc_auc").loc[WEEKS]
    assert list(auc.retrained > 0.7) == [True, False, True]
    assert list(auc.never_retrained > 0.7) == [True, False, False]
    assert auc.loc[WEEKS[1]].max() < 0.3


def test_these_periods_and_their_pool_replace_an_earlier_backtest(tested, rows):
    weeks = [rows["at"].between(*pd.to_datetime(w.split("/"), utc=True), "left") for w in WEEKS]
    frauds = [rows.fraud[week].sum() for week in weeks]
    expected = dict(zip([*WEEKS, "all"], [*frauds, sum(frauds)], strict=True))
    assert measured(tested, "events").retrained.to_dict() == expected
    assert list(measured(tested, "roc_auc").index) == list(expected)
    lift = tested.table("lift").query("model == 'never_retrained'")
    assert lift.groupby("period").events.sum().to_dict() == pytest.approx(expected)


def test_neither_scores_nor_models_are_written(tested):
    written = {path.name for path in tested.out.iterdir()}
    assert written - {"locks"} == {"lift", "metrics", "reports", "runs"}


def test_the_page_answers_and_draws_its_charts(tested, opened):
    report = opened((tested.out / "reports" / "backtest-cards.html").read_text())
    summary = report.page.inner_text("#section-1")
    assert "in favour of the retrained models" in summary
    assert f"ROC AUC fell in {WEEKS[1]}" in summary
    assert [bool(marks) for marks in report.marks_by_chart()] == [True] * 8
    assert (report.complaints, report.requests) == ([], [])
