import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score


def test_only_unseen_rows_with_arrived_labels_are_evaluated(trained, payments):
    rows = payments.assign(
        fraud=payments.fraud.mask(payments.id % 10 == 0), w=1.0 + payments.id % 3
    )
    trained.save(rows)
    assert "no stored scores" in trained.job("evaluate", expect=2)
    trained.job("score", "--from", "2024-01-30", "--until", "2024-02-05")
    options = (
        "--period",
        "day",
        "--as-of",
        "2024-02-04",
        "--set",
        "label_delay=1d",
        "--set",
        "columns.weight=w",
    )
    output = trained.job("evaluate", *options)

    rows["score"] = trained.table("scores").astype({"id": int}).set_index("id").score
    unseen = rows[rows.score.notna() & (rows["at"] >= "2024-02-01")]
    known = unseen[unseen.fraud.notna() & (unseen["at"] < "2024-02-03")].astype({"fraud": int})
    assert f"{len(unseen) - len(known)} have labels that are still unknown" in output
    metrics = trained.table("metrics").query("split == 'production' and metric == 'roc_auc'")
    expected = {
        period: roc_auc_score(part.fraud, part.score, sample_weight=part.w)
        for period, part in [("all", known), *known.groupby(known["at"].dt.strftime("%F"))]
    }
    assert metrics.set_index("period").value.to_dict() == pytest.approx(expected)
    bands = trained.table("bands")
    assert (bands.rows.sum(), bands.events.sum()) == (len(unseen), known.fraud.sum())
    trained.job("evaluate", "--date", "2024-02-01", "--period", "day")
    assert (
        len(trained.table("lift").query("split == 'production' and period == '2024-02-01'")) == 20
    )
    assert list(trained.out.glob("reports/*-tracking.html"))


def test_monitor_finds_the_columns_that_moved(trained, payments):
    moved = payments.assign(
        risk=payments.risk + 1, amount=payments.amount.mask(payments.id % 2 == 0)
    )
    moved.loc[::4, "channel"] = "phone"
    trained.save(
        pd.concat([payments[payments["at"] < "2024-02-01"], moved[moved["at"] >= "2024-02-01"]])
    )
    trained.job("monitor", "--period", "month")

    drift = trained.table("drift").set_index(["period", "column"])
    january, february = drift.loc["2024-01"], drift.loc["2024-02"]
    assert january.psi.max() < 0.05
    assert february.psi.risk == pytest.approx(0.95, abs=0.15)  # About the squared shift.
    assert february.psi["(score)"] > 0.1
    assert february.psi.card < 0.05
    assert february.missing_rate.amount == pytest.approx(0.5, abs=0.001)
    assert february.unseen_rate.channel == pytest.approx(0.25, abs=0.001)


def test_lift_measures_anyones_scores_and_a_rerun_replaces_itself(project, payments):
    words = (
        "lift",
        project.folder / "rows.parquet",
        "--label",
        "Fraud",
        "--score",
        "risk",
        "--output",
        project.out,
    )
    project.command(*words)
    project.command(*words, "--quantiles", 10)
    lift = project.table("lift").sort_values("quantile")
    ranked = payments.sort_values("risk", ascending=False).fraud.to_numpy(int)
    np.testing.assert_allclose(lift.events, ranked.reshape(10, -1).sum(axis=1))
    found = project.table("metrics").set_index("metric").value
    assert found.average_precision == pytest.approx(
        average_precision_score(payments.fraud, payments.risk)
    )
    assert np.isnan(found.log_loss)


def test_ingest_accounts_for_every_row_and_stops_on_too_many_rejects(project, payments):
    rows = payments[:1000].astype({"amount": object})
    rows.loc[:4, "amount"] = "unknown!"
    file = project.folder / "rows.csv"
    file.write_text(rows.to_csv(index=False) + ",,,,,,\n")
    project.configure(input={"path": str(file), "where": "id < 990"})
    assert "985 usable, 5 rejected, 10 filtered, 1 skipped" in project.job("ingest")
    assert project.table("clean").amount.sum() == pytest.approx(payments.amount[5:990].sum())
    assert "over the limit" in project.job("ingest", "--set", "input.where=id < 100", expect=3)
    assert sorted(project.table("rejects").id) == [*"01234"]
    assert len(project.table("clean")) == 985
