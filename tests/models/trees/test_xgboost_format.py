"""Other libraries' fitted models, rewritten in our formats, against their own predictions."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.classification import GBTClassifier
from pyspark.ml.functions import vector_to_array
from pyspark.ml.regression import RandomForestRegressor
from pyspark.sql import functions as F

from fraud_spark.models.learners.anomaly.isolation_forest import (
    IsolationForest,
    average_path_length,
)
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.models.trees.spark_ml import to_booster
from fraud_spark.runtime import synapseml


@pytest.fixture(scope="module")
def training(spark):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.normal(size=500).astype("f"), "n": random.integers(5, size=500)}
    )
    frame["_label"] = (frame.x + random.normal(size=500) > frame.n / 4) * 1
    rows = spark.createDataFrame(frame.assign(_fitting=True, _sampled=True)).coalesce(1)
    return TrainingSet(
        rows, size=500, bad=frame._label.sum(), weight=500, rate=0.3, workers=1, seed=0
    )


def matrix_and(rows, output):
    return map(
        np.array, zip(*rows.select(vector_to_array("_vector"), output).collect(), strict=True)
    )


def test_a_forest(training):
    rows = training.vectors
    forest = RandomForestRegressor(**training.columns, numTrees=4, maxDepth=5, seed=0).fit(rows)
    matrix, expected = matrix_and(forest.transform(rows), "prediction")
    found = to_booster(forest, [0.25] * 4, rows).inplace_predict(matrix)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_boosted_trees(training):
    rows = training.vectors
    model = GBTClassifier(**training.columns, maxIter=3, maxDepth=2, seed=0).fit(rows)
    matrix, expected = matrix_and(model.transform(rows), vector_to_array(F.col("rawPrediction"))[1])
    found = to_booster(model, model.treeWeights, rows).inplace_predict(matrix)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_an_isolation_forest(training):
    rows, settings = training.vectors, {"numEstimators": 10, "maxSamples": 64.0, "randomSeed": 1}
    model = synapseml.fitted(
        "isolationforest.IsolationForest", rows, settings | {"featuresCol": "_vector"}
    )
    scored = type(rows)(model.transform(rows._jdf), rows.sparkSession)
    matrix, expected = matrix_and(scored, "outlierScore")
    margin = IsolationForest(n_estimators=10, max_samples=64).fit(training).load()(matrix)
    np.testing.assert_allclose(2 ** (margin / average_path_length(64) - 1), expected, atol=1e-5)
