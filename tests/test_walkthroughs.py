"""Runs each walk-through from its own Markdown, and checks the results that the page claims."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.projects import Project

PAGES = Path(__file__).parents[1] / "docs" / "walkthroughs"


class Walkthrough(Project):
    def follow(self, page):
        text = (PAGES / page).read_text()
        for language, block in re.findall(r"^```(yaml|sh)\n(.*?)^```", text, re.M | re.S):
            if language == "yaml":
                name = block.splitlines()[0].removeprefix("# ")
                (self.folder / name).write_text(self.anchored(block))
            else:
                for line in block.splitlines():
                    self.run(line)
        return self

    def anchored(self, text):
        """The shared session's Java keeps the working directory that it started in."""
        paths = r"(?<=\s)(data/|out/|\w+\.(?:yaml|csv))"
        return re.sub(paths, lambda path: f"{self.folder}/{path[0]}", text)

    def run(self, line):
        program, *words = shlex.split(self.anchored(line), comments=True)
        assert program == "fraud-spark"
        words = [self.saved_version() if word == "VERSION" else word for word in words]
        exit_code = re.search(r"# exits (\d)", line)
        self.command(*words, expect=int(exit_code[1]) if exit_code else 0)

    def saved_version(self):
        return re.search(r"Saved .*/models/([\w-]+)", self.stdout)[1]

    def input(self, name):
        return pd.read_parquet(self.folder / "data" / name)

    def overall(self, table, split):
        """The chosen model's rows: only it is measured by period."""
        rows = self.table(table)
        [chosen] = rows[rows.period != "all"].model.unique()
        overall = (rows.period == "all") & (rows.segment == "all")
        return rows[overall & (rows.split == split) & (rows.model == chosen)]


@pytest.fixture(scope="module")
def cards(spark, tmp_path_factory):
    return Walkthrough(tmp_path_factory.mktemp("cards")).follow("card-fraud.md")


@pytest.fixture(scope="module")
def loans(spark, tmp_path_factory):
    return Walkthrough(tmp_path_factory.mktemp("loans")).follow("loan-default.md")


@pytest.fixture(scope="module")
def nightly(spark, tmp_path_factory):
    return Walkthrough(tmp_path_factory.mktemp("nightly")).follow("nightly.md")


def test_every_payment_is_scored(cards):
    payments = cards.input("payments")
    assert 0.01 < payments.is_fraud.mean() < 0.02
    assert sorted(cards.table("cards/scores").id.astype(int)) == list(range(1, 30_001))


def test_the_card_model_ranks_the_test_rows(cards):
    assert cards.overall("cards/metrics", "test").set_index("metric").value["roc_auc"] > 0.85
    assert cards.overall("cards/lift", "test").set_index("quantile").cumulative_capture[1] > 0.5


def test_the_card_report_says_what_to_watch(cards):
    [report] = cards.out.glob("cards/reports/*.html")
    assert "What to watch" in report.read_text()


def test_the_queue_has_a_line_for_each_alerted_card_riskiest_first(cards):
    queue, scores = pd.read_csv(cards.folder / "queue.csv"), cards.table("cards/scores")
    alerts = scores[scores.alert & (scores.score_date.astype(str) == "2024-04-25")]
    riskiest = alerts.groupby("card_id").score.max().sort_values(ascending=False)
    assert len(queue) > 1
    assert list(queue.card_id) == list(riskiest.index)
    assert queue.reasons.notna().all()


def test_the_loan_model_ranks_and_is_calibrated(loans):
    scores = loans.table("loans/scores")
    assert loans.input("loans").defaulted.mean() == pytest.approx(0.15, abs=0.01)
    assert roc_auc_score(scores.defaulted, scores.score) == pytest.approx(0.7, abs=0.05)
    assert scores.score.mean() == pytest.approx(scores.defaulted.mean(), abs=0.02)


def test_declining_the_alerts_saves_money(loans):
    alerts = loans.table("loans/scores").query("alert").id.astype(int)
    declined = loans.input("loans").set_index("loan_id").loc[alerts]
    assert 0.6 * (declined.amount * declined.defaulted).sum() > 2000 * len(declined)


def test_the_loan_results_are_broken_down_by_grade(loans):
    assert {"grade=A", "grade=G"} <= set(loans.table("loans/metrics").segment)


def test_the_rate_ranks_worse_than_the_loan_model(loans):
    scores, of_rate = loans.table("loans/scores"), loans.table("rate/metrics").set_index("metric")
    assert of_rate.value["roc_auc"] == pytest.approx(roc_auc_score(scores.defaulted, scores.rate))
    assert of_rate.value["roc_auc"] < roc_auc_score(scores.defaulted, scores.score)


def test_a_backfill_leaves_each_payment_one_score(nightly):
    payments = nightly.input("payments")
    asked = payments[payments.booked_at.dt.strftime("%F").between("2024-04-01", "2024-04-14")]
    assert sorted(nightly.table("nightly/scores").id.astype(int)) == sorted(asked.payment_id)


def test_the_nightly_score_is_stable(nightly):
    assert nightly.table("nightly/drift").set_index("column").psi["(score)"] < 0.1


def test_the_nightly_scores_are_evaluated(nightly):
    metrics = nightly.table("nightly/metrics").query("split == 'production' and metric == 'rows'")
    assert metrics.value.max() == len(nightly.table("nightly/scores"))


def test_promotion_changes_the_champion_and_no_stored_score(nightly):
    first, second = sorted(folder.name for folder in nightly.out.glob("nightly/models/*"))
    assert re.search(rf"{second}\s+trees\s+champion", nightly.stdout)
    assert set(nightly.table("nightly/scores").model_version) == {first}
