"""What a day's scores are good for: the catalog, kept columns and the alert queue."""

import csv
from io import StringIO

import pandas as pd
import pytest
from deltalake import DeltaTable

from tests.projects import made_payments, on, scores

DAY = "--date", "2024-02-02"


@pytest.fixture(scope="module")
def scored(spark, copy_trained):
    project = copy_trained()
    spark.sql("CREATE DATABASE IF NOT EXISTS risk")
    output = {"path": str(project.out), "database": "risk"}
    project.configure(keep=["channel", "Amount"], output=output).job("score", *DAY)
    yield project
    spark.sql("DROP DATABASE risk CASCADE")


@pytest.fixture(scope="module")
def queue(scored):
    scored.job("alerts", *DAY, "--per", "card", "--top", "20")
    return list(csv.DictReader(scored.stdout.splitlines()))


def test_the_scores_are_in_the_catalog(spark, scored, payments):
    assert spark.table("risk.scores").count() == len(on(payments, DAY[1]))


def test_a_kept_column_is_beside_the_scores(scored, payments):
    assert scores(scored).amount.tolist() == on(payments, DAY[1]).amount.tolist()


def test_only_alerts_have_reasons(scored):
    stored = scores(scored)
    assert set(zip(stored.alert, stored.reasons.notna(), strict=True)) == {(0, 0), (1, 1)}


def test_the_queue_has_each_cards_riskiest_alert_with_its_count(scored, queue, payments):
    alerts = scores(scored).query("alert").join(payments.card).sort_values("score", ascending=False)
    expected = alerts.drop_duplicates("card")[:20]
    assert [int(row["id"]) for row in queue] == expected.index.tolist()
    counts = alerts.card.value_counts()[expected.card]
    assert [int(row["alerts"]) for row in queue] == counts.tolist()


def test_an_alert_in_the_queue_gives_its_reason(queue, payments):
    assert f"risk is {round(payments.risk[int(queue[0]['id'])], 2):g}" in queue[0]["reasons"]


def test_text_in_the_queue_is_no_formula_in_a_spreadsheet(queue):
    assert {row["channel"] for row in queue} - {"web"} == {"'=shop"}


@pytest.fixture(scope="module")
def linked(scored):
    """The day's alerts, riskiest first. The first and last share a card, and the last and third an
    e-mail address. No others share anything."""
    payments, alerts = made_payments(), scores(scored).query("alert")
    ids = alerts.sort_values("score", ascending=False).index
    rows = payments.assign(card=payments.id, email=payments.id.map("{}@example.com".format))
    rows.loc[ids[-1], ["card", "email"]] = [ids[0], rows.email[ids[2]]]
    scored.save(rows, "linked.parquet")
    return ids.tolist(), ("--input", scored.folder / "linked.parquet", "--source", "cards")


def test_the_top_cases_come_whole_with_sensitive_values_masked(scored, linked):
    ids, source = linked
    scored.job("alerts", *DAY, *source, "--cases", "Card, email", "--top", "2")
    queue = pd.read_csv(StringIO(scored.stdout))
    assert queue.id.tolist() == [ids[0], ids[2], ids[-1], ids[1]]
    assert (queue.case.tolist(), queue.case_alerts.tolist()) == ([1, 1, 1, 2], [3, 3, 3, 1])
    assert set(queue.email) == {"***"}


def test_a_case_can_have_one_line_for_each_card(scored, linked):
    ids, source = linked
    scored.job("alerts", *DAY, *source, "--cases", "card,email", "--per", "card", "--top", "1")
    queue = pd.read_csv(StringIO(scored.stdout))
    assert (queue.id.tolist(), queue.alerts.tolist()) == ([ids[0], ids[2]], [2, 1])


def test_cases_need_a_column(scored):
    assert "as in card,device" in scored.job("alerts", *DAY, "--cases", "card,", expect=2)


def test_the_queue_is_not_written_over_a_folder(scored):
    assert "is a folder" in scored.job("alerts", *DAY, "--output", scored.out, expect=2)


def test_maintain_merges_files_and_changes_no_score(scored):
    before = scores(scored)
    scored.job("maintain")
    assert len(DeltaTable(scored.out / "runs").file_uris()) == 2  # The merged one, and its own.
    pd.testing.assert_frame_equal(scores(scored), before)
