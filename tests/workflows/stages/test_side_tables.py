"""A model that reads side tables, through the commands."""

import numpy as np
import pandas as pd
import pytest

from fraud_spark.config.loading import load_config
from fraud_spark.data.table import read_table
from tests.projects import SETTINGS, Project, made_payments, on, scores

DAY, CHANGE = "2024-02-05", pd.Timestamp("2024-02-05 12:00", tz="UTC")


def customers():
    """The risky cards are those under 20, which only this table tells the model."""
    cards = np.arange(200)
    since = pd.Timestamp("2023-01-01", tz="UTC")
    return pd.DataFrame({"card": cards, "since": since, "limit": np.where(cards < 20, 100, 900)})


def logins():
    """Their cards are text, where the payments' are numbers."""
    rows = made_payments(20_000, seed=1)
    return pd.DataFrame({"user": rows.card.astype(str), "at": rows["at"], "ok": rows.risk > 0})


def configure(project, customer=None, events=None):
    customer = project.save(customers() if customer is None else customer, "customers.parquet")
    events = project.save(logins() if events is None else events, "logins.parquet")
    failed = {"from": "logins", "by": "card", "agg": "count", "where": "NOT ok", "window": "1d"}
    return project.configure(
        tables={
            "customer": {"path": str(customer), "key": "card", "time": "since"},
            "logins": {"path": str(events), "key": {"card": "user"}, "time": "at"}
            | {"events": True, "delay": "1h"},
        },
        history={"aggregates": {"failed_logins": failed}},
        columns=SETTINGS["columns"] | {"exclude": ["card"], "allow": ["failed_logins"]},
    )


def seeing(rows, events):
    """Each row beside each failed login that counts for it."""
    failed = events[~events.ok].astype({"user": int})
    pairs = rows.merge(failed, left_on="card", right_on="user", suffixes=("", "_then"))
    age = pairs["at"] - pairs.at_then
    return pairs[(age >= pd.Timedelta(hours=1)) & (age < pd.Timedelta(days=1))]


def scored_again(project, *options):
    before = scores(project)
    project.job("score", "--new", *options)
    after = scores(project)
    return after.index[after.run_id != before.run_id].tolist()


@pytest.fixture(scope="module")
def first_run(spark, tmp_path_factory):
    project = configure(Project(tmp_path_factory.mktemp("side")))
    project.save(made_payments())
    return project, project.job("train") + project.job("score", "--date", DAY)


@pytest.fixture
def scored(first_run, tmp_path):
    return first_run[0].copy(tmp_path)


def test_the_match_rate_is_reported(first_run):
    assert '6,000 of 6,000 rows (100.0%) have a match in the table "customer"' in first_run[1]


def test_a_side_column_gives_reasons(first_run):
    assert "customer__limit is 100" in set(scores(first_run[0]).reasons.explode())


def test_a_day_alone_sees_the_events_that_had_arrived(scored, payments):
    scored.job("features", "--date", DAY)
    found, rows = scored.table("features").astype({"id": int}), on(payments, DAY)
    expected = seeing(rows, logins()).groupby("id").size().reindex(rows.id, fill_value=0)
    assert found.set_index("id").failed_logins.to_dict() == expected.to_dict()


def test_new_scores_again_just_the_rows_that_see_a_new_version_or_a_late_event(scored, payments):
    lowered = customers()[150:].assign(since=CHANGE, limit=100)
    late = pd.DataFrame({"user": [*map(str, range(50))], "at": CHANGE, "ok": False})
    events = logins()
    future = events["at"] > CHANGE + pd.Timedelta(hours=11)
    events = pd.concat([events.assign(ok=events.ok ^ future), late])
    configure(scored, pd.concat([customers(), lowered]), events)
    rows = on(payments, DAY)
    changed = rows.id[(rows.card >= 150) & (rows["at"] >= CHANGE)]
    assert scored_again(scored, "--date", DAY) == sorted({*changed, *seeing(rows, late).id})


def test_new_leaves_alone_the_rows_whose_events_have_aged_out(scored):
    events = logins()
    assert (
        scored_again(configure(scored, events=events[events["at"] > CHANGE]), "--date", DAY) == []
    )


def test_events_that_have_stopped_arriving_stop_scoring(scored):
    events = logins()
    output = configure(scored, events=events[events["at"] < CHANGE]).job(
        "score", "--date", DAY, expect=3
    )
    assert f'"logins" has stopped arriving, so the rows of {DAY} would miss events' in output


def test_a_table_that_has_landed_in_part_stops_scoring(scored):
    output = configure(scored, customer=customers()[:100]).job("score", "--date", DAY, expect=3)
    assert f"rows of {DAY}" in output
    assert "against 100.0% in training" in output


def test_clean_holds_the_side_columns_and_is_joined_afresh(spark, project, payments):
    project.save(payments[:100].assign(customer_limit=1))
    configure(project).job("ingest")
    assert set(project.table("clean").customer__limit) == {100, 900}
    configure(project, customer=customers().assign(limit=5))
    table = read_table(spark, load_config(str(project.config)), origin=str(project.out / "clean"))
    assert table.schema.numbers == ["risk", "amount", "customer_limit", "customer__limit"]
    assert table.rows.select("customer_limit", "customer__limit").distinct().collect() == [(1, 5)]


def test_events_with_only_a_day_need_a_delay(project):
    events = project.save(logins().assign(at=lambda rows: rows["at"].dt.date), "days.parquet")
    table = {"path": str(events), "key": {"card": "user"}, "time": "at", "events": True}
    configure(project).configure(tables={"logins": table})
    assert "Set tables.logins.delay to 1d" in project.job("train", expect=2)
