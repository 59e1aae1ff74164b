import pytest

from fraud_spark.report.html.periods import timeline
from fraud_spark.report.html.tracking import TRACKED_METRICS, TrackingData, tracking_page

MARKUP = "</script><b>shop"


def metric_rows(found, split, period, segment="all"):
    key = {"split": split, "period": period, "segment": segment}
    return [key | {"metric": name} | vars(found.metrics[name]) for name in TRACKED_METRICS]


def drift_row(period, column, kind, psi):
    rates = ("missing_rate", "training_missing_rate", "unseen_rate", "training_unseen_rate")
    row = {"period": period, "column": column, "kind": kind, "rows": 9000, "psi": psi}
    return row | dict.fromkeys(rates, None if kind == "score" else 0.01)


@pytest.fixture(scope="module")
def tables(facts_of):
    """Twelve days of the champion's scores, then a day of a much weaker model's."""
    champion, weak = facts_of().entries
    days = [one for one in champion.slices if one.key["segment"] == "all"]
    metrics = [row for day in days for row in metric_rows(day, "production", day.key["period"])]
    metrics += metric_rows(weak.evaluations["test"], "production", "2024-03-13")
    metrics += metric_rows(champion.evaluations["test"], "test", "all")
    metrics += metric_rows(days[0], "production", "2024-03-01/2024-03-14", f"shop={MARKUP}")
    drift = [
        drift_row(f"2024-03-{day:02}", column, kind, pace * day)
        for day in range(1, 14)
        for column, kind, pace in [("(score)", "score", 0.01), ("shop", "category", 0.03)]
    ]
    band = {"period": "2024-03-13", "band": 1, "min_score": 0.5, "rows": 40, "unknown": 10}
    rates = {"events": 15, "observed_rate": 0.5, "expected_rate": 0.7, "validation_rate": 0.72}
    return {"metrics": metrics, "drift": drift, "bands": [band | rates]}


def page(**tables):
    absent = {"metrics": [], "drift": [], "bands": []}
    return tracking_page(
        TrackingData("v1", "xgboost", "cards", {"shop": MARKUP}, **absent | tables)
    )


def test_a_decline_and_a_shift_lead_the_page(tables, opened):
    report = opened(page(**tables))
    summary = report.page.inner_text("#section-1")
    assert "for 2024-03-13" in summary
    assert "down from" in summary
    assert f"large in: {MARKUP} (0.39)" in summary
    assert "moderate in: The score (0.13)" in summary
    assert "25.0% of the labels are still unknown" in summary
    assert [bool(marks) for marks in report.marks_by_chart()] == [True] * 7
    assert (report.complaints, report.requests) == ([], [])


@pytest.mark.parametrize(
    ("table", "heading"), [("metrics", "Performance"), ("drift", "Drift"), ("bands", "Score bands")]
)
def test_any_one_table_makes_a_page(tables, table, heading):
    assert f"</span> {heading}</h2>" in page(**{table: tables[table]})
    assert f"</span> {heading}</h2>" not in page()


def test_a_page_with_no_tables_says_what_to_run():
    assert "Run evaluate once labels have arrived" in page()
    assert "Run monitor" in page()


def test_a_timeline_has_one_grain():
    assert timeline(["all", "2024-02", "2024-01", "2024-01-05", "2024-Q1"]) == [
        "2024-01",
        "2024-02",
    ]
    assert timeline(["all", "2024-01-01/2024-01-08"]) == ["2024-01-01/2024-01-08"]
    assert timeline(["all"]) == ["all"]


def test_old_days_give_way_to_months_that_reach_the_present():
    days = ["2024-01-01", "2024-01-02", "2024-01-03"]
    assert timeline([*days, "2024-01", "2024-02"]) == ["2024-01", "2024-02"]
    assert timeline([*days, "2024-01", "2024-Q1"]) == days


def test_a_month_with_no_labels_has_an_alert_rate_and_leaves_the_bands_to_the_last_with(
    tables, facts_of, opened
):
    found, (band,) = facts_of().entries[0].evaluations["test"], tables["bands"]
    periods = ["2018-07", "2018-07-01/", "2018-08"]
    metrics = [row for period in periods for row in metric_rows(found, "production", period)]
    blank = {"unknown": 40, "events": 0, "observed_rate": None, "expected_rate": None}
    bands = [band | {"period": "2018-08"}, band | blank | {"period": "2018-09", "alerts": 7}]
    report = opened(page(metrics=metrics, bands=bands))
    by_period = report.page.locator("table", has_text="2018-08").all_text_contents()
    assert "For 2018-09, 7 of 40 scored rows are alerts, which is 17.5%" in report.text
    assert "Observed against expected, 2018-08" in report.text
    assert any("2018-09" in table and "17.5%" in table for table in by_period)
    assert not any("2018-07-01/" in table for table in by_period)
    assert report.complaints == []
