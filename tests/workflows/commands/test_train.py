import json
import socket
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

NO_TIME = {"id": "id", "label": "fraud", "exclude": ["at"]}


def test_few_events_are_validated_out_of_fold_and_noise_claims_no_skill(project, payments):
    random = np.random.default_rng(0)
    rows = payments[:3000].assign(fraud=(random.random(3000) < 0.1).astype(int))
    project.save(rows)
    memoriser = {
        "kind": "xgboost",
        "params": {"n_estimators": 60, "max_depth": 8, "learning_rate": 0.5},
    }
    project.configure(
        columns=NO_TIME, split={"folds": 2}, models={"trees": memoriser}, segments=["channel"]
    )
    output = project.job("run")

    assert "validating on 2 folds" in output
    assert "Quantile" in output
    metrics = project.table("metrics")
    values = metrics[(metrics.segment == "all") & (metrics.period == "all")].pivot(
        index="split", columns="metric", values="value"
    )
    assert values.roc_auc.train > 0.9
    assert values.roc_auc.drop("train").max() < 0.6
    assert values.rows.production == values.rows.test == pytest.approx(600, abs=3)
    assert values.rows.validation == values.rows.train == 3000 - values.rows.test
    assert values.roc_auc.production == pytest.approx(values.roc_auc.test, abs=1e-9)
    assert set(metrics.segment) == {"all", "channel=web", "channel==shop"}
    assert sorted(project.table("scores").id.astype(int)) == list(range(3000))
    assert output.rstrip().count(str(project.out / "reports" / project.versions()[0])) == 1


def test_a_better_model_is_promoted_on_rows_new_to_both(project, payments, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(project.folder)
    project.configure(promote="if_better", split={"test": 0.1})
    project.job("train", "--set", "columns.features=[amount]", "--set", "split.test=0.05")
    project.configure(refit=True)
    output = project.job("train", "--set", f"mlflow.tracking_uri=sqlite:///{project.folder}/ml.db")

    first, second = project.versions()
    assert f"{second} is now the champion" in output
    unseen = project.table("runs").set_index("model_version").counts.map(dict)[first]["test"]
    assert f"On {unseen} rows that neither was trained on" in output
    assert json.loads(max(project.out.glob("promotions/*.json")).read_text())["version"] == second
    logged = dict(
        sqlite3.connect(project.folder / "ml.db").execute("SELECT key, value FROM metrics")
    )
    metrics = project.table("metrics").query(
        "model_version == @second and split == 'test' and metric == 'roc_auc' and period == 'all'"
    )
    assert logged["linear.test.roc_auc"] == metrics.value.item()
    assert list(project.folder.glob("mlruns/**/report.html"))


def test_an_unreachable_mlflow_stops_the_job_before_it_trains(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{closed.getsockname()[1]}"
        output = project.job("run", "--set", f"mlflow.tracking_uri={uri}", expect=1)
    assert "cannot be reached" in output
    assert project.versions() == []


def test_the_rows_said_to_be_trained_on_are_those_fitted(trained):
    note = next(note for note in trained.table("runs").notes[0] if note.startswith("Training on"))
    metrics = trained.table("metrics").query("split == 'train' and metric == 'rows'")
    assert note.startswith(f"Training on {metrics.value.item():,.0f} rows")


def test_a_chargeback_table_stands_in_for_a_label_column(project, payments):
    frauds = payments[payments.fraud == 1]
    reports = pd.DataFrame({"Payment": frauds.id, "Reported": frauds["at"] + pd.Timedelta(days=3)})
    reports = pd.concat([reports[reports.Reported < "2024-02-10"], reports[:1].assign(Payment=-1)])
    project.save(payments.drop(columns="fraud"))
    project.configure(
        columns={"id": "id", "time": "at", "entities": ["card"]},
        history={"windows": ["7d"]},
        labels={
            "path": str(project.save(reports, "cb.parquet")),
            "key": "payment",
            "time": "reported",
            "mature_after": "5d",
        },
    )
    output = project.job("run", "--from", "2024-02-01")

    assert "1 reported frauds match no row" in output
    new = payments[payments["at"] >= "2024-02-01"]
    mature = new[new["at"] <= reports.Reported.max() - pd.Timedelta(days=5)]
    scores = project.table("scores").set_index("id").score
    found = project.table("metrics").query("split == 'production'").set_index("metric").value
    assert (len(scores), found.rows) == (len(new), len(mature))
    assert found.roc_auc == pytest.approx(
        roc_auc_score(mature.fraud, scores[mature.id.astype(str)])
    )


def test_a_column_that_gives_the_label_away_stops_training(project, payments):
    project.save(payments.assign(**{"Fee (B)": payments.fraud * payments.amount}))
    output = project.job("train", expect=3)
    assert '"Fee (B)" gives the label away' in output
    assert project.versions() == []
    assert project.table("runs").outcome.tolist() == ["stopped_by_gate"]


def test_columns_that_leak_only_together_stop_training(project, payments):
    owed = np.random.default_rng(1).uniform(0, 12, len(payments))
    project.save(payments.assign(owed=owed, paid=owed - payments.fraud.astype(int)))
    project.configure(
        models={"m": {"kind": "logistic_regression", "params": {"C": 100, "max_iter": 30}}}
    )
    output = project.job("train", expect=3)
    assert set(output.split("most important columns are: ")[1].split(", ")[:2]) == {"owed", "paid"}
    assert project.versions() == []


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, ["input.path=/nowhere.parquet"], "/nowhere.parquet"),
        (None, ["columns.label=fraude"], 'Did you mean "fraud"?'),
        (None, ["colums.label=x"], 'unknown key "colums". Did you mean "columns"?'),
        (
            None,
            ["models.linear.params.max_itr=3"],
            'yaml: models.linear.params: unknown key "max_itr',
        ),
        (None, ["models.linear.kind=xgbost"], 'Did you mean "xgboost"?'),
        (None, ["segments=[chanel]"], 'Did you mean "channel"?'),
        (None, ["models={m: {kind: xgboost}}", "workers=64"], "runs only 2 tasks at once"),
        (lambda rows: rows.assign(fraud=0), [], "0 rows bad and 6,000 good"),
        (lambda rows: rows.assign(fraud=rows.id % 3), [], 'The label "fraud" has the values'),
        (lambda rows: rows.assign(id=rows.id // 2), [], 'the id "0" occurs 2 times'),
        (lambda rows: rows[:0], [], "is empty: it has no rows"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(project, payments, change, options, message):
    if change:
        project.save(change(payments))
    output = project.job(
        "train", *(word for option in options for word in ("--set", option)), expect=2
    )
    assert message in output.splitlines()[-1]
    assert "Traceback" not in output
    assert not project.out.exists()
