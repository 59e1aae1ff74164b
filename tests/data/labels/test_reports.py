"""Several sources of labels, which may disagree."""

import pandas as pd
import pytest
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.labels.maturity import mature_labels, with_label_times
from fraud_spark.errors import BadInput

# Every payment is of January 10 and mature on the 20th. A report is a source, a day and a word.
STORIES = {
    "silent": [],
    "cleared": [("reviews", 11, "genuine")],
    "pending": [("reviews", 11, "pending")],
    "cleared, then charged back": [("reviews", 11, "genuine"), ("disputes", 15, "lost")],
    "charged back, then cleared": [("disputes", 12, "lost"), ("reviews", 13, "genuine")],
    "confirmed, then charged back": [("reviews", 11, "fraud"), ("disputes", 25, "lost")],
    "confirmed only": [("reviews", 11, "fraud")],
    "changed to fraud": [("reviews", 11, "genuine"), ("reviews", 13, "fraud")],
    "changed to good": [("reviews", 11, "fraud"), ("reviews", 13, "genuine")],
    "both at once": [("reviews", 11, "genuine"), ("reviews", 11, "fraud")],
    "reversed": [("disputes", 12, "lost"), ("disputes", 26, "won")],
    "reversed, yet stolen": [("police", 11, ""), ("disputes", 12, "lost"), ("disputes", 14, "won")],
    "cleared before it was booked": [("reviews", 9, "genuine")],
}
OF_OTHER_ROWS = [("police", 27, ""), ("disputes", 28, "lost"), ("reviews", 31, "fraud")]
WORDS = {
    "police": {},
    "disputes": {"label": "word", "positive": "lost", "alerts_only": False},
    "reviews": {"label": "word", "positive": "fraud", "negative": "genuine"},
}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    told = [(n, *r) for n, story in (STORIES | {"other": OF_OTHER_ROWS}).items() for r in story]
    reports = pd.DataFrame(told, columns=["id", "source", "day", "word"])
    reports["at"] = pd.to_datetime(reports.day, unit="D", origin="2023-12-31", utc=True)
    for name, rows in reports.groupby("source"):
        rows.to_parquet(folder / name, index=False, coerce_timestamps="us")

    def config(as_of=None, **changes):
        sources = {
            name: {"path": str(folder / name), "key": "id", "time": "at"}
            | words
            | changes.get(name, {})
            for name, words in WORDS.items()
        }
        labels = {"mature_after": "10d", "sources": sources}
        return Config.checked({"labels": labels, "labels_as_of": as_of})

    return config


@pytest.fixture(scope="module")
def rows(spark):
    ids = spark.range(1).select(F.explode(F.lit(list(STORIES))).alias("_id"))
    return ids.withColumn("_time", F.to_timestamp(F.lit("2024-01-10")))


@pytest.fixture(scope="module")
def labelled(rows, config):
    return mature_labels(rows, config(), None)


def days_known(rows, config):
    timed = with_label_times(rows, config, None)
    days = timed.select("_id", F.day("_good_at"), F.day("_fraud_at")).collect()
    return {name: (good, fraud) for name, good, fraud in days}


def frauds(labelled):
    return {row["_id"] for row in labelled.rows.where("_label = 1").collect()}


def test_history_has_each_word_from_its_day_and_the_first_fraud_stands(rows, config):
    assert days_known(rows, config()) == {
        "silent": (20, None),
        "cleared": (11, None),
        "pending": (20, None),
        "cleared, then charged back": (11, 15),
        "charged back, then cleared": (None, 12),
        "confirmed, then charged back": (None, 11),
        "confirmed only": (None, 11),
        "changed to fraud": (11, 13),
        "changed to good": (None, 11),
        "both at once": (None, 11),
        "reversed": (None, 12),
        "reversed, yet stolen": (None, 11),
        "cleared before it was booked": (10, None),
    }


def test_later_reports_change_nothing_that_history_knew(rows, config):
    def before_the_13th(known):
        return {n: [day for day in days if day and day < 13] for n, days in known.items()}

    then, now = days_known(rows, config("2024-01-13")), days_known(rows, config())
    assert then != now
    assert before_the_13th(then) == before_the_13th(now)


def test_the_label_is_the_last_word_of_any_source_but_the_verdicts(labelled):
    assert frauds(labelled) == {
        "cleared, then charged back",
        "charged back, then cleared",
        "confirmed, then charged back",
        "reversed, yet stolen",
    }


def test_a_reversal_is_unknown_before_its_day(rows, config):
    assert "reversed" in frauds(mature_labels(rows, config("2024-01-26"), None))


def test_the_verdict_is_the_analysts_last_word(labelled):
    verdicts = dict(labelled.verdicts.collect())
    assert "pending" not in verdicts
    assert {name for name, verdict in verdicts.items() if verdict} == {
        "confirmed, then charged back",
        "confirmed only",
        "changed to fraud",
        "both at once",
        "other",
    }


def test_labels_are_as_old_as_the_slowest_source(labelled):
    assert "on 2024-01-27 (the latest report in police)" in labelled.notes[-1]


def test_neither_verdicts_nor_a_closed_source_tell_the_age(rows, config):
    notes = mature_labels(rows, config(police={"closed": True}), None).notes
    assert "on 2024-01-28 (the latest report in disputes)" in notes[-1]


def test_an_empty_source_makes_no_row_good(rows, config):
    with pytest.raises(BadInput, match="from the latest report in police"):
        mature_labels(rows, config(police={"where": "day > 99"}), None)


def test_a_misspelt_verdict_names_its_setting(rows, config):
    with pytest.raises(BadInput, match=r'labels.sources.reviews.positive is "fruad"'):
        mature_labels(rows, config(reviews={"positive": "fruad"}), None)
