"""Chargebacks, with the verdicts of analysts who see only risky payments and accuse too many."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from fraud_spark.config.loading import load_config
from fraud_spark.errors import BadInput
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.bundles import load_bundle
from fraud_spark.workflows.stages.label_sources import for_scoring
from tests.projects import SETTINGS, Project, made_payments, scores

END, SELECTION = "2024-02-10", "2024-02-01/"


@pytest.fixture(scope="module")
def bank(spark, tmp_path_factory):
    project, rows = Project(tmp_path_factory.mktemp("sources")), made_payments()
    reports = {
        "chargebacks": rows[rows.fraud == 1].assign(known=rows["at"] + pd.Timedelta(days=2)),
        "reviews": rows[rows.risk > 0.5].assign(
            known=rows["at"] + pd.Timedelta(hours=1),
            verdict=np.where((rows.fraud == 1) | (rows.id % 3 > 0), "yes", "no")[rows.risk > 0.5],
        ),
    }
    reports = {name: table[table.known < END] for name, table in reports.items()}
    sources = {
        name: {"path": str(project.save(table, f"{name}.parquet")), "key": "id", "time": "known"}
        for name, table in reports.items()
    }
    sources["reviews"]["label"] = "verdict"
    project.save(rows.drop(columns="fraud"))
    project.configure(
        columns=SETTINGS["columns"] | {"label": None, "entities": ["card"]},
        history={"windows": ["7d"]},
        labels={"mature_after": "3d", "sources": sources},
    )
    output = project.job("run", "--from", "2024-02-01")
    scored = scores(project).join(rows.fraud).join(reports["reviews"].verdict)
    as_of = reports["chargebacks"].known.max()
    return SimpleNamespace(
        project=project,
        output=output,
        reports=reports,
        scored=scored,
        mature=scored[rows["at"][scored.index] <= as_of - pd.Timedelta(days=3)],
        metrics=project.table("metrics").set_index("metric"),
        bundle=load_bundle(StoragePath(spark, str(project.out / "models" / project.versions()[0]))),
    )


def test_verdicts_leave_the_base_rate_alone(bank):
    production = bank.metrics.query("split == 'production'").value
    assert (production.rows, production.events) == (len(bank.mature), bank.mature.fraud.sum())


def test_verdicts_leave_the_calibration_alone(bank):
    scored = bank.scored
    with_verdicts = ((scored.fraud == 1) | (scored.verdict == "yes")).mean()
    assert with_verdicts > 1.2 * scored.fraud.mean()
    assert scored.score.mean() == pytest.approx(scored.fraud.mean(), rel=0.1)


def test_training_says_how_many_confirmed_frauds_count_as_good(bank):
    assert "are in no other source, and count as good" in bank.output


def test_each_day_has_the_hit_rate_of_its_reviewed_alerts(bank):
    alerts = bank.scored.query("alert")
    days = [(SELECTION, alerts), *alerts.groupby(alerts.score_date.astype(str))]
    stored = bank.metrics.query("split == 'reviewed'")
    assert set(stored.period) == {day for day, _ in days}
    for day, rows in days:
        test = binomtest(int((rows.verdict == "yes").sum()), int(rows.verdict.count()))
        found = stored[stored.period == day]
        assert found.value[["alerts", "reviewed", "hits"]].tolist() == [len(rows), test.n, test.k]
        expected = [test.statistic, *test.proportion_ci(method="wilson")]
        assert found.loc["hit_rate", ["value", "low", "high"]].tolist() == pytest.approx(expected)


def test_yesterday_has_a_hit_rate_before_it_has_labels(bank):
    output = bank.project.job("evaluate", "--date", "2024-02-09")
    assert "That leaves 0 to evaluate" in output
    assert "Hit rate among reviewed alerts" in output
    (page,) = bank.project.out.glob("reports/*-tracking.html")
    assert "alerts of 2024-02-09, analysts have reviewed" in page.read_text()
    assert len(bank.project.table("metrics")) == len(bank.metrics)


def test_live_verdicts_do_not_hide_dead_chargebacks(bank):
    reports = bank.reports["chargebacks"]
    dead = bank.project.save(reports[reports.known < "2024-02-03"], "dead.parquet")
    setting = f"labels.sources.chargebacks.path={dead}"
    output = bank.project.job("score", "--date", "2024-02-09", "--set", setting, expect=3)
    assert f"labels.sources.chargebacks ({dead}) has stopped arriving" in output


def test_a_model_scores_without_verdicts_that_it_never_saw(bank):
    added = "labels.sources.new={path: new, key: id, time: known, label: verdict}"
    config = load_config(str(bank.project.config), [added])
    labels = for_scoring(config, bank.bundle).labels
    assert labels is not None
    assert list(labels.sources) == ["chargebacks", "reviews"]


def test_a_model_needs_the_sources_that_it_learned_from(bank):
    one = "labels={path: cb, key: id, time: known, mature_after: 3d}"
    with pytest.raises(BadInput, match=r"trained with labels.sources.chargebacks"):
        for_scoring(load_config(str(bank.project.config), [one]), bank.bundle)
