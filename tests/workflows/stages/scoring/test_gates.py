"""Whatever a score relies on is checked: its row, its look-back and the labels."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.projects import SETTINGS, Project, on, scores
from tests.store.test_formats import FORMATS

DAY = "--date", "2024-02-08"


@pytest.fixture
def week(payments):
    return payments[payments["at"] >= "2024-02-03"].copy()


def test_a_number_that_was_never_missing_is_scored_as_typical(trained_with_history, payments):
    project, blank = trained_with_history, on(payments, "2024-02-08").index[60:65]
    payments.loc[blank, "risk"] = np.nan
    project.save(payments)
    project.job("score", *DAY, "--json")
    found, record = scores(project), json.loads(project.stdout)
    payments.loc[blank, "risk"] = payments.risk[payments["at"] < "2024-02-01"].median()
    project.save(payments)
    project.job("score", *DAY)

    np.testing.assert_allclose(found.score[blank], scores(project).score[blank], atol=0.03)
    warned = found.warnings.dropna().map(list)
    assert warned[blank].tolist() == [["risk is missing, and never was in training"]] * 5
    assert record["counts"]["warnings"] == len(warned)


@pytest.mark.parametrize(
    ("column", "value", "warning"),
    [
        ("risk", np.nan, "risk is missing"),
        ("risk", -999, "risk is far outside its range"),
        ("channel", "online", "channel has a value that is new"),
    ],
)
def test_a_day_with_many_unusual_rows_stops_even_a_backfill(trained, week, column, value, warning):
    week.loc[on(week, "2024-02-08").index[:30], column] = value
    trained.save(week)
    message = trained.job("score", expect=3).splitlines()[-1]
    assert f"30 of the {len(on(week, '2024-02-08'))} rows of 2024-02-08" in message
    assert warning in message
    assert not (trained.out / "scores").exists()


def test_a_column_of_many_values_that_are_all_unseen_stops_the_job(project, payments):
    project.save(payments.assign(shop="s" + payments.card.astype(str)))
    project.job("train")
    project.save(payments.assign(shop="shop " + payments.card.astype(str)))
    assert '"shop" has values that training never saw in 100%' in project.job("score", expect=3)


def test_a_file_that_lacks_a_feature_is_named_only_if_its_rows_are_selected(trained, payments):
    (trained.folder / "parts").mkdir()
    trained.save(on(payments, "2024-02-07").drop(columns="risk"), "parts/old.parquet")
    trained.save(on(payments, "2024-02-08"), "parts/new.parquet")
    trained.configure(input={"path": str(trained.folder / "parts")})
    trained.job("score", *DAY)
    assert 'old.parquet has no column "risk"' in trained.job("score", expect=3)


def test_placeholders_are_no_entity_in_the_alert_queue(trained, payments):
    trained.save(payments.assign(pan=np.where(payments.id % 2, "UNKNOWN", "c1")))
    trained.job("score", *DAY)
    trained.job("alerts", *DAY, "--per", "pan")
    stored = scores(trained)
    assert len(trained.stdout.splitlines()) == 2 + stored.alert[stored.index % 2 == 1].sum()


def test_the_training_tables_own_first_days_can_be_backfilled(trained_with_history, payments):
    payments.loc[0, "at"] = pd.Timestamp("2099-01-01", tz="UTC")  # One slip must not stop it.
    trained_with_history.save(payments)
    trained_with_history.job("score")
    assert len(scores(trained_with_history)) == len(payments)


def test_training_leaves_out_the_first_look_back(trained_with_history, payments):
    trained = dict(trained_with_history.table("runs").counts[0])["train"]
    full = payments["at"].between(payments["at"][0] + pd.Timedelta(days=9), "2024-02-01 05:00Z")
    assert trained == full.sum()


def test_an_absent_look_back_stops_the_job(trained_with_history, payments):
    trained_with_history.save(payments[payments["at"] >= "2024-02-06 05:00Z"])
    message = trained_with_history.job("score", *DAY, expect=3).splitlines()[-1]
    assert "rows.parquet has 0 rows on 7 days from 2024-01-30 to 2024-02-05" in message


def test_an_absent_look_back_stops_a_bundle_of_format_1_too(spark, tmp_path):
    project = Project(FORMATS / "1").copy(tmp_path)
    rows = pd.read_parquet(tmp_path / "rows.parquet")
    project.save(rows[rows["at"] >= "2024-02-09"])
    assert "is incomplete" in project.job("score", "--date", "2024-02-09", expect=3)


def test_an_unreadable_look_back_stops_the_job(trained_with_history, payments):
    spoilt = (payments["at"] < "2024-02-07") & (payments.id % 2 == 0)
    trained_with_history.save(payments.assign(amount=payments.amount.astype(str).mask(spoilt, "x")))
    message = trained_with_history.job("score", *DAY, expect=3).splitlines()[-1]
    assert "In the look-back" in message
    assert "amount is not a number" in message


def test_a_day_loaded_twice_into_the_look_back_stops_the_job(trained_with_history, payments):
    trained_with_history.save(pd.concat([payments, on(payments, "2024-02-05")]))
    assert "occurs 2 times" in trained_with_history.job("score", *DAY, expect=2)


@pytest.mark.parametrize("dead", [None, 0], ids=["blank", "all good"])
def test_a_label_column_that_has_stopped_stops_the_job(trained_with_history, payments, dead):
    payments.loc[payments["at"] >= "2024-01-31", "fraud"] = dead
    trained_with_history.save(payments)
    assert 'label "fraud" has stopped' in trained_with_history.job("score", *DAY, expect=3)


def test_a_stale_or_empty_chargeback_table_stops_the_job(project, payments):
    frauds = payments[payments.fraud == 1]
    reports = pd.DataFrame({"id": frauds.id, "reported": frauds["at"] + pd.Timedelta(days=1)})
    path = project.save(reports, "chargebacks.parquet")
    project.save(payments.drop(columns="fraud"))
    project.configure(
        columns=SETTINGS["columns"] | {"label": None, "entities": ["card"]},
        history={"windows": ["7d"]},
        labels={"path": str(path), "key": "id", "time": "reported", "mature_after": "3d"},
    )
    project.job("train")
    project.job("score", *DAY)
    for rows in (reports[:0], reports[reports.reported < "2024-02-02"]):
        project.save(rows, path.name)
        assert "chargebacks.parquet has stopped" in project.job("score", *DAY, expect=3)
    last = project.table("runs").sort_values("started_at").iloc[-1]
    assert last.newest_label == rows.reported.max()
