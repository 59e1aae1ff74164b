import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score, roc_auc_score

from fraud_spark import api
from fraud_spark.errors import BadInput


def lift(project, rows, *options, expect=0):
    named = ["--label", "fraud", "--score", "points", "--output", project.out]
    return project.command("lift", project.save(rows), *named, *options, expect=expect)


def test_points_where_higher_is_safer_are_measured_once_that_is_said(project, payments):
    rows = payments.assign(points=600 - 40 * payments.risk)
    assert "--higher-is safer" in lift(project, rows, expect=2)
    lift(project, rows, "--higher-is", "safer")
    metrics, bad = project.table("metrics").set_index("metric").value, rows.fraud.astype(bool)
    assert metrics.roc_auc == pytest.approx(roc_auc_score(bad, -rows.points))
    assert metrics.ks == pytest.approx(ks_2samp(rows.points[bad], rows.points[~bad]).statistic)
    top, lowest = project.table("lift").set_index("quantile").loc[1], rows.points.nsmallest(300)
    np.testing.assert_allclose(
        [top.min_score, top.max_score, top.mean_score], lowest.agg(["min", "max", "mean"])
    )


def test_a_backwards_score_can_be_insisted_on_and_a_useless_one_passes(spark):
    rows = spark.range(200).selectExpr("int(id < 100) y", "id backwards", "id % 100 + id / 99 weak")
    with pytest.raises(BadInput, match='higher_is="safer"'):
        api.lift(rows, "y", "backwards")
    insisted = api.lift(rows, "y", "backwards", higher_is="riskier")
    aucs = [
        figures.metrics.where("metric = 'roc_auc'").first().value
        for figures in (insisted, api.lift(rows, "y", "weak"))
    ]
    assert aucs == pytest.approx([0, 0.49], abs=0.01)


def test_every_positive_counts_and_negative_leaves_the_rest_out(project, payments):
    words = np.array(["Chargedoff", "Defaulted", "Completed", "Current"])
    rows = payments.assign(points=1.0, fraud=words[payments.id % 4])
    lift(project, rows, "--positive", words[0], "--positive", words[1], "--negative", words[2])
    metrics = project.table("metrics").set_index("metric").value
    assert (metrics.events, metrics.rows) == (3000, 4500)


def test_a_rerun_replaces_the_lift_of_the_same_scores(project, payments):
    columns = "--label", "Fraud", "--score", "risk"
    words = "lift", project.folder / "rows.parquet", *columns, "--output", project.out
    project.command(*words)
    project.command(*words, "--quantiles", 10)
    table = project.table("lift").sort_values("quantile")
    ranked = payments.sort_values("risk", ascending=False).fraud.to_numpy(int)
    np.testing.assert_allclose(table.events, ranked.reshape(10, -1).sum(axis=1))
    metrics = project.table("metrics").set_index("metric").value
    assert metrics.average_precision == pytest.approx(
        average_precision_score(payments.fraud, payments.risk)
    )
    assert np.isnan(metrics.log_loss)
