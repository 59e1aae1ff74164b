"""With a time column, the saved model has learned from the validation and test rows too."""

import pandas as pd
import pytest

from fraud_spark.inference.bundle.contents import Bundle
from tests.projects import DAYS, Project, made_payments

ROWS, BUDGET = 16_000, 30
DEEP = {"n_estimators": 30, "max_depth": 8, "learning_rate": 0.3, "reg_lambda": 1}


@pytest.fixture(scope="module")
def refitted(spark, tmp_path_factory):
    """Only the last rows, which are tested, have the channel `app` or lack an amount."""
    rows = made_payments(ROWS)
    rows.loc[ROWS - 600 :: 2, "channel"] = "app"
    rows.loc[ROWS - 1, "amount"] = None
    project = Project(tmp_path_factory.mktemp("refitted")).configure(
        refit=None,
        split={},
        label_delay="2d",
        alerts={"per_day": BUDGET},
        models={"trees": {"kind": "xgboost", "params": DEEP}},
    )
    project.save(rows)
    project.output = project.job("run")
    return project


@pytest.fixture(scope="module")
def bundle(refitted):
    return Bundle.model_validate_json(next(refitted.out.glob("models/*/model.json")).read_text())


def test_no_labelled_row_counts_as_production(refitted):
    counts = dict(refitted.table("runs").query("job == 'run'").counts.item())
    assert counts["refit"] == counts["trained_on"] > counts["train"] + counts["test"]
    assert set(refitted.table("metrics").split) == {"train", "validation", "test"}


def test_the_terminal_and_the_report_say_which_fit_was_measured(refitted):
    metrics = refitted.table("metrics").query("split == 'train' and metric == 'rows'")
    assert f'are for "trees" as fitted on {metrics.value.item():,.0f} rows' in refitted.output
    assert "is for the fit that was tested" in next(refitted.out.glob("reports/*")).read_text()


def test_the_bundle_describes_the_rows_of_the_refit(bundle):
    assert "app" in bundle.profile.categories["channel"].levels
    assert "risk" in bundle.pipeline.fill_values
    assert "amount" not in {*bundle.pipeline.fill_values, *bundle.limits.never_missing}


def test_calibration_and_budget_hold_on_later_rows(refitted):
    later = made_payments(ROWS * 3, seed=1)
    later["at"] += pd.Timedelta(days=DAYS)
    refitted.job("score", "--input", refitted.save(later, "later.parquet"))
    scores = refitted.table("scores").query("source != 'cards'")
    assert scores.score.mean() == pytest.approx(later.fraud.mean(), rel=0.05)
    assert scores.alert.sum() / (3 * DAYS) == pytest.approx(BUDGET, rel=0.2)
