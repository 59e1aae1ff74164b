import json

import numpy as np
import pandas as pd
import pytest

from tests.projects import SETTINGS, Project, made_payments, scores


def planted():
    """New accounts and rare devices are risky, and neither shows in a column as it is."""
    random, rows = np.random.default_rng(1), made_payments().drop(columns="channel")
    is_new, is_rare = random.random((2, len(rows))) < 0.15
    days = np.where(is_new, 1, 2 + 50 * random.random(len(rows)))
    rows["opened"] = rows["at"] - pd.to_timedelta(days, "D").round("s")
    rows["device"] = np.where(is_rare, 100 + rows.id, rows.id % 40).astype(str)
    rows["device"] = "d" + rows.device
    rows["card"] = np.where(random.random(len(rows)) < 0.15, 1000 + rows.id, rows.card % 50)
    odds = rows.risk + 3 * is_new * (rows.risk > 0) + 3 * is_rare + 3 * (rows.card >= 1000) - 3
    rows["fraud"] = (random.logistic(size=len(rows)) < odds).astype("Int32")
    rows["disputed"] = (rows["at"] + pd.Timedelta(days=3)).where(rows.fraud == 1)
    rows["blocked"] = rows["at"].dt.floor("D").where((rows.fraud == 1) & (rows.id % 3 == 0))
    return rows


@pytest.fixture(scope="module")
def raced(spark, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("raced")).configure(
        columns=SETTINGS["columns"] | {"entities": ["card"]},
        history={"windows": ["1d", "2d"]},
        models={"trees": {"kind": "xgboost", "params": {"learning_rate": 0.3}}},
        alerts={"per_day": 30},
    )
    project.save(planted())
    project.said = " ".join(project.job("train").split())
    project.bundle = json.loads(next(project.out.glob("models/*/model.json")).read_text())
    # The dates that were left out need not be there.
    project.save(planted().drop(columns=["disputed", "blocked"]))
    project.job("score", "--from", "2024-02-01", "--until", "2024-02-10")
    return project


def test_the_time_since_a_date_becomes_a_reason(raced):
    assert "days since opened is 1" in set(scores(raced).reasons.dropna().explode())


def test_how_often_an_entity_occurs_becomes_a_reason(raced):
    reasons = scores(raced).reasons.dropna().explode()
    assert reasons.str.fullmatch("the share of training rows with this card.* is 0%").any()


def test_a_date_that_follows_the_event_is_left_out(raced):
    assert "later than its row; columns.allow lets it in): disputed" in raced.said


def test_a_date_that_only_frauds_have_is_left_out(raced):
    assert "gives the label away; columns.allow lets it in): blocked" in raced.said


def test_features_that_are_not_confirmed_are_not_built_at_scoring(raced):
    history = raced.bundle["history"]
    assert {f["statistic"] for f in history["row_features"]} == {"days_since", "key"}
    assert "night" not in {feature["qualifier"] for feature in history["entity_features"]}


def test_the_terminal_and_the_report_say_what_was_tried(raced):
    report = next(raced.out.glob("reports/*[!g].html")).read_text()
    assert "days since opened" in raced.said.partition("Tried on a sample")[2]
    assert "short windows and last amounts of card" in report
