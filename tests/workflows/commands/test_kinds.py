"""Rules, votes, searches and models without labels, from the command line."""

import pandas as pd
import pytest

from fraud_spark import api
from tests.projects import SETTINGS

TREE = {"kind": "decision_tree"}


def test_without_labels_scores_are_percentiles_and_can_be_judged_later(project, payments):
    payments.loc[payments.fraud == 1, "risk"] *= 3
    project.save(payments.drop(columns="fraud"))
    models = {
        "far": {"kind": "kmeans_distance"},
        "odd": {"kind": "isolation_forest"},
        "both": {"kind": "soft_vote"},
    }
    columns = {key: name for key, name in SETTINGS["columns"].items() if key != "label"}
    project.configure(columns=columns, models=models, alerts={"per_day": 3})
    assert 'Saved "both"' in project.job("run")
    scores = project.table("scores")
    january = scores[scores.event_time < "2024-02-01"]
    assert january.score.quantile([0.1, 0.5, 0.9]).tolist() == pytest.approx(
        [0.1, 0.5, 0.9], abs=0.01
    )
    assert january.alert.sum() == pytest.approx(3 * 31, rel=0.1)
    assert scores[scores.alert].reasons.map(len).min() >= 1
    assert (
        "An unusual row need not be a bad one"
        in next(project.out.glob("reports/*.html")).read_text()
    )

    project.save(payments.assign(fraud=payments.fraud.map({1: "chargeback", 0: "fine"})))
    project.job("evaluate", "--set", "columns.label=fraud", "--set", "columns.positive=chargeback")
    found = project.table("metrics").set_index("metric").value
    assert found["roc_auc"] > 0.6
    assert pd.isna(found["log_loss"])
    assert "champion" in project.job("models")


def test_without_labels_a_tie_that_overruns_the_budget_is_said(spark, payments):
    rows = spark.createDataFrame(
        payments[["id", "channel"]].assign(odd=(payments.id % 20 == 0) * 1.0)
    )
    model = api.train(
        rows,
        quiet=True,
        columns={"id": "id"},
        models={"m": {"kind": "pca_error", "params": {"components": 1}}},
    )
    assert any("over the 1.00% asked for" in note for note in model.notes)


def test_a_teams_rules_are_exact_and_name_themselves(project, payments):
    payments.loc[5000, ["amount", "channel"]] = 199.99, "web"
    project.save(payments)
    conditions = {"large": "Amount > 199.99", "shop's": "channel = '=shop' AND risk / amount > 0.1"}
    project.configure(models={"current": {"kind": "rules", "params": {"conditions": conditions}}})
    project.job("run")
    scores = project.table("scores").astype({"id": int}).set_index("id").sort_index()
    holds = (payments.amount > 199.99) | (
        (payments.channel == "=shop") & (payments.risk / payments.amount > 0.1)
    )
    assert scores.alert.tolist() == holds.tolist()
    assert list(scores.reasons[payments.amount.idxmax()]) == ["rule large holds: Amount > 199.99"]
    project.job("monitor")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("fraud = 1", "tells the outcome"),
        ("_label = 1", "no column `_label`"),
        ("amount + 1", "must be true or false"),
    ],
)
def test_a_rule_cannot_read_the_label(project, sql, message):
    project.configure(models={"m": {"kind": "rules", "params": {"conditions": {"mine": sql}}}})
    assert message in project.job("train", expect=2)


def test_a_search_and_steps_in_grouped_folds_reach_the_tables_and_the_report(project):
    steps = [{"kind": "correlation_filter"}, {"kind": "undersample"}, {"kind": "pca"}]
    models = {
        "tuned": TREE | {"search": {"trials": 1, "folds": 2}},
        "net": {"kind": "mlp", "params": {"max_iter": 3}, "steps": steps},
    }
    split = {"cross_validation": "grouped", "group_by": "card", "folds": 2}
    project.configure(models=models, split=split, max_fit_rows=1500)
    assert "every bad row and" in project.job("train")
    found = (
        project.table("metrics").query("split == 'validation'").set_index(["model", "metric"]).value
    )
    assert found["tuned", "roc_auc_fold_mean"] > 0.75
    assert 0 < found["net", "roc_auc_fold_sd"] < 0.1
    page = next(project.out.glob("reports/*.html")).read_text()
    for title in (
        "The correlation filter rejects",
        "Principal components of",
        "Learning curve of",
        "The search for",
    ):
        assert title in page
    again = project.job(
        "train",
        "--set",
        "models.net={kind: decision_tree}",
        "--set",
        "models.tuned.search.trials=2",
    )
    assert "takes up 2 trials of an earlier job" in again
