import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, roc_auc_score

from fraud_spark.config.job import Config
from fraud_spark.evaluation.backtest.evaluate import evaluate_backtest

THRESHOLDS = {"2024-01": (0.3, 0.3), "2024-02": (0.6, 0.3)}


@pytest.fixture(scope="module")
def rows():
    random, size = np.random.default_rng(0), 1000
    part, new = random.choice(list(THRESHOLDS), size), random.random(size)
    return pd.DataFrame(
        {
            "_part": part,
            "_day": pd.to_datetime(part).date,
            "_label": (random.random(size) < new).astype("int32"),
            "_score_0": new,
            "_score_1": np.where(part == "2024-01", new, random.random(size)),
            "_segment_shop": random.choice(["a", "b"], size),
            "_card": np.arange(size).astype(str),
        }
    )


@pytest.fixture(scope="module")
def metrics(spark, rows):
    evaluations = evaluate_backtest(spark.createDataFrame(rows), THRESHOLDS, Config())
    return {tuple(e.key.values()): e.metrics for e in evaluations}


def test_pooled_alerts_go_by_each_periods_own_threshold(rows, metrics):
    alert = rows._score_0 >= np.where(rows._part == "2024-01", 0.3, 0.6)
    pooled = metrics["retrained", "all", "all"]
    assert pooled["precision"].value == pytest.approx(precision_score(rows._label, alert))
    assert pooled["alert_threshold"].value is None
    in_a = metrics["retrained", "all", "shop=a"]["alerts"].value
    assert in_a == alert[rows._segment_shop == "a"].sum()


def test_a_period_is_measured_on_its_own_rows(rows, metrics):
    later = rows[rows._part == "2024-02"]
    new, old = (roc_auc_score(later._label, later[score]) for score in ("_score_0", "_score_1"))
    kept = metrics["never_retrained", "2024-02", "all"]
    assert kept["roc_auc"].value == pytest.approx(old)
    assert kept["roc_auc_vs_retrained"].value == pytest.approx(old - new)
    assert kept["roc_auc_vs_retrained"].high < 0
    top = later.nlargest(100, "_score_1")._label.mean()
    assert kept["precision_at_k"].value == pytest.approx(top)
    assert kept["card_precision_at_k"].value == pytest.approx(top)  # Each row has its own card.
