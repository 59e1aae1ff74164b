import numpy as np
import pytest
from pyspark.sql import functions as F

from fraud_spark.errors import BadInput
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.models.learners.supervised.xgboost import XGBoost
from fraud_spark.models.trees.sampling import sample_majority, weigh_by_recency


@pytest.fixture
def training(spark):
    """Three days of 1,000 rows, a tenth of them bad. The last day is held out."""
    rows = spark.range(0, 3000, 1, 1).selectExpr(
        "string(id) AS _id",
        "int(id % 10 = 0) AS _label",
        "double(id div 1000) AS _days",
        "id < 2000 AS _fitting",
        "float(id % 5) AS x",
    )
    return TrainingSet(rows, 2000, 200, 2000, 0.1, workers=1, seed=0)


def test_a_row_a_half_life_older_weighs_half_as_much(training):
    rows = weigh_by_recency(training, "1d").rows.toPandas()
    np.testing.assert_allclose(rows._fit_weight, np.repeat([2 / 3, 4 / 3, 1], 1000), rtol=1e-6)


def test_a_row_misdated_into_the_future_takes_no_weight_from_the_others(training):
    training.rows = training.rows.withColumn("_days", F.expr("IF(_id = '1999', 30000, _days)"))
    rows = weigh_by_recency(training, "1d").rows.toPandas()
    np.testing.assert_allclose(rows._fit_weight, np.repeat([2 / 3, 4 / 3, 1], 1000), rtol=0.1)


def test_a_sample_of_the_majority_stands_for_all_of_it(training):
    rows = sample_majority(training, 0.25).rows.toPandas()
    weights = rows.groupby(["_fitting", "_label"])._fit_weight
    assert weights.max().tolist() == [1, 1, 4, 1]
    assert weights.sum().tolist() == [900, 100, pytest.approx(1800, rel=0.15), 200]


def test_a_half_life_needs_a_time(training):
    training.rows = training.rows.drop("_days")
    with pytest.raises(BadInput, match=r"half_life needs columns\.time"):
        XGBoost(half_life="1d").fit(training)


def test_a_refit_on_more_rows_keeps_the_learning_rate(training):
    settled = XGBoost().settled(training)
    training.size = 1_000_000
    assert XGBoost().settled(training).learning_rate == 0.1
    assert settled.settled(training).learning_rate == 0.05
