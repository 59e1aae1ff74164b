"""With out-of-fold validation, the saved model is another fit than those that were measured."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.split import split_by_time
from fraud_spark.evaluation.monitoring.bands import score_bands
from fraud_spark.evaluation.monitoring.drift import psi
from fraud_spark.evaluation.thresholds.policy import daily_rows
from fraud_spark.inference.calibration import QuantileMap
from fraud_spark.models.training.fit import Trainer
from fraud_spark.models.training.leaderboard import leaderboard
from fraud_spark.models.training.specs import model_specs
from fraud_spark.runtime.frames import checkpoint

DAY, ROWS, DAYS, BUDGET = 86_400, 12_000, 30, 20
MEMORISING = {"n_estimators": 25, "learning_rate": 0.6, "max_depth": 8, "min_child_weight": 0.01}
MODELS = {
    "stopped": {"kind": "xgboost", "params": {"learning_rate": 0.2, "early_stopping_rounds": 10}},
    "memorising": {"kind": "xgboost", "params": MEMORISING},
    "forest": {"kind": "random_forest", "params": {"n_estimators": 20}},
    "tree": {"kind": "decision_tree"},
    "vote": {"kind": "soft_vote", "members": ["forest", "tree"]},
}


def payments(size, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(size, 3)).astype("float32"), columns=[*"xyz"])
    bad = random.logistic(size=size) < 2 * rows.x + rows.y - 5.5
    second = np.arange(size) * DAYS * DAY // size
    return rows.assign(_label=bad.astype("int32"), _id=rows.index.astype(str), _second=second)


@pytest.fixture(scope="module", params=[None, "rolling"])
def entries(spark, request):
    split = {"test": 0, "folds": 3, "cross_validation": request.param}
    config = Config.checked({"models": MODELS, "split": split, "alerts": {"per_day": BUDGET}})
    rows = spark.createDataFrame(payments(ROWS, 0)).coalesce(1)
    rows = rows.withColumn("_time", F.timestamp_seconds("_second"))
    parts = split_by_time(rows, config, (0, DAYS * DAY * 1_000_000), None)
    rows, models = checkpoint(rows.withColumns(parts.columns())), model_specs(config)
    fitted = Trainer(rows, parts, config).fit(models.specs)
    return {entry.name: entry for entry in leaderboard(rows, fitted, models, parts, config)}


@pytest.mark.parametrize("name", MODELS)
def test_bands_threshold_and_calibration_hold_on_fresh_rows(entries, name):
    entry, fresh = entries[name], payments(10 * ROWS, 1)
    batch = pa.RecordBatch.from_pandas(fresh)
    scores, bands = entry.pipeline.load()(batch), score_bands(entry.curve)
    bins = np.searchsorted([-band.min_score for band in bands], -scores)
    shares = np.array([band.share for band in bands])
    assert psi(np.bincount(bins, minlength=len(bands)), shares, ROWS) < 0.03
    assert (scores >= entry.threshold).sum() / (10 * DAYS) == pytest.approx(BUDGET, rel=0.2)
    assert scores.mean() == pytest.approx(fresh._label.mean(), rel=0.2)


def test_a_tie_is_shared_among_the_margins_that_it_spans():
    source, target = np.repeat([0.0, 5], [900, 100]), np.repeat([1.0, 2, 7], [300, 600, 100])
    mapped = QuantileMap.of(source, target, np.ones(1000)).apply(
        source, np.arange(1000) % 100 / 100
    )
    values, counts = np.unique(mapped, return_counts=True)
    assert values.tolist() == [1, 2, 7]
    assert counts == pytest.approx([300, 600, 100], abs=10)


def test_a_days_volume_is_a_mean_of_whole_days_and_counts_rows_without_labels(spark):
    """Five days of 100 rows and two of 30 a week, between two days that are cut short."""
    days = np.repeat(np.arange(16), [3, *([100] * 5 + [30] * 2) * 2, 5])
    traffic = spark.createDataFrame(pd.DataFrame({"day": days, "n": np.arange(len(days))}))
    traffic = traffic.withColumn("_time", F.timestamp_seconds(F.col("day") * DAY))
    labelled = traffic.where("n % 2 = 0").withColumn("_part", F.lit("train"))
    assert daily_rows(labelled) == 40
    assert daily_rows(labelled.withColumn("_weight", F.lit(2.0))) == 80
    assert daily_rows(labelled, traffic) == 80
