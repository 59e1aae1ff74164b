import pandas as pd
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.labels.maturity import mature_labels, needs_whole_table, with_label_times
from fraud_spark.data.profiles import PROFILES
from fraud_spark.errors import BadInput


def table(spark, rows):
    """Rows of id, time, label, outcome time and whether the loan is running."""
    frame = spark.createDataFrame(
        rows, "_id string, t string, _label int, o string, _running boolean"
    )
    return frame.withColumns({"_time": F.to_timestamp("t"), "_outcome_time": F.to_timestamp("o")})


def labels(rows, **settings):
    found = mature_labels(rows, Config.checked(settings), None)
    return dict(found.rows.select("_id", "_label").collect()), " ".join(found.notes)


@pytest.fixture
def chargebacks(spark, tmp_path):
    reports = [
        ("prompt", "2024-01-20"),
        ("prompt", "2024-01-05"),
        ("late", "2024-03-01"),
        ("young fraud", "2024-02-21"),
        ("other bank", "2024-01-02"),
    ]
    pd.DataFrame(reports, columns=["Payment", "Reported"]).to_csv(tmp_path / "cb.csv", index=False)
    days = {
        "prompt": "01-01",
        "late": "01-01",
        "good": "01-31",
        "young": "02-01",
        "young fraud": "02-20",
    }
    rows = table(spark, [(name, f"2024-{day}", None, None, False) for name, day in days.items()])
    return rows, {
        "path": str(tmp_path / "cb.csv"),
        "key": "payment",
        "time": "reported",
        "mature_after": "30d",
    }


def test_unlisted_rows_are_good_once_mature_and_young_frauds_wait(chargebacks):
    rows, source = chargebacks
    found, notes = labels(rows, labels=source)
    assert found == {"prompt": 1, "late": 1, "good": 0, "young": None, "young fraud": None}
    assert "3 reported frauds match a row." in notes


def test_labels_as_of_ignores_later_reports(chargebacks):
    rows, source = chargebacks
    earlier, _ = labels(rows, labels=source, labels_as_of="2024-02-15")
    assert earlier == {"prompt": 1, "late": 0, "good": None, "young": None, "young fraud": None}


def test_history_gets_each_report_when_it_arrived(spark, chargebacks):
    rows, source = chargebacks
    found = with_label_times(rows, Config.checked({"labels": source}), None)
    days = found.select(
        "_id", *(F.date_format(n, "MM-dd").alias(n) for n in ("_fraud_at", "_good_at"))
    )
    expected = [
        ("prompt", "01-05", None),
        ("late", "03-01", "01-31"),
        ("good", None, "03-01"),
        ("young", None, "03-02"),
        ("young fraud", "02-21", None),
    ]
    assert_df_equality(days, spark.createDataFrame(expected, days.schema), ignore_row_order=True)


def test_a_horizon_labels_every_loan_that_is_old_enough(spark):
    loans = {
        "bad in time": ("2020-01-01", 1, "2021-01-01", False, 1),
        "bad later": ("2020-01-01", 1, "2021-02-01", False, 0),
        "repaid": ("2020-01-01", 0, "2020-06-01", False, 0),
        "current": ("2020-06-01", None, None, True, 0),
        "behind since month 11": ("2020-05-01", None, "2021-04-01", True, None),
        "no status": ("2020-01-01", None, None, False, None),
        "young and bad": ("2020-07-01", 1, "2020-08-01", False, None),
        "new": ("2021-06-01", None, None, True, None),
    }
    rows = table(spark, [(name, *loan[:-1]) for name, loan in loans.items()])
    assert labels(rows, label_horizon="12m")[0] == {name: loan[-1] for name, loan in loans.items()}


def test_a_horizon_needs_the_date_of_each_default(spark):
    rows = table(spark, [("undated", "2020-01-01", 1, None, False)])
    with pytest.raises(BadInput, match=r"columns.outcome_time"):
        labels(rows, label_horizon="1y")


def test_a_profile_has_vintages_by_its_statuses_and_not_its_name(monkeypatch):
    monkeypatch.setitem(PROFILES, "other_lender", PROFILES["lending_club"])
    monkeypatch.setitem(PROFILES, "lending_club_cards", PROFILES["ulb"])
    assert needs_whole_table(Config.checked({"input": {"profile": "other_lender"}}))
    assert not needs_whole_table(Config.checked({"input": {"profile": "lending_club_cards"}}))


def test_resolved_loans_of_a_running_vintage_are_left_out(spark):
    old = [(f"old {n}", "2015-01-01", n % 2 if n else None, None, not n) for n in range(3)]
    young = [(f"young {n}", "2018-01-01", None if n else 1, None, bool(n)) for n in range(3)]
    found, notes = labels(table(spark, old + young), input={"profile": "lending_club"})
    assert {name for name, label in found.items() if label is not None} == {"old 1", "old 2"}
    assert "1 resolved loans are left out" in notes


def test_a_report_with_no_time_is_fraud_for_training_and_for_history(spark, tmp_path):
    (tmp_path / "cb.csv").write_text("id,at\nundated,\nother,2024-03-01\n")
    source = {"path": str(tmp_path / "cb.csv"), "key": "id", "time": "at", "mature_after": "30d"}
    rows = table(spark, [("undated", "2024-01-01", None, None, False)])
    assert labels(rows, labels=source)[0] == {"undated": 1}
    arrived = with_label_times(rows, Config.checked({"labels": source}), None)
    assert arrived.selectExpr("string(date(_fraud_at))", "_good_at").first() == ("2024-01-31", None)


def test_history_sees_a_default_when_its_calendar_months_have_passed(spark):
    rows = table(spark, [("leap year", "2024-01-01", 1, "2024-12-31", False)])
    arrived = with_label_times(rows, Config.checked({"label_horizon": "12m"}), None)
    assert arrived.selectExpr("string(_fraud_at)").first()[0] == "2025-01-01 00:00:00"
