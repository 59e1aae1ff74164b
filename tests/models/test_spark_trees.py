import numpy as np
import pandas as pd
from pyspark.ml.functions import vector_to_array
from pyspark.ml.regression import RandomForestRegressor

from fraud_spark.features.columns import packed
from fraud_spark.features.steps import Levels
from fraud_spark.models.spark_trees import as_booster


def test_a_rewritten_forest_predicts_what_spark_does(spark):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.normal(size=500).astype(np.float32), "n": random.integers(5, size=500)}
    )
    frame["c"] = random.choice([*"abc"], 500)
    frame["y"] = (
        frame.x + (frame.c == "a") - (frame.c == "b") + random.normal(size=500) > frame.n / 4
    ) * 1
    rows = packed(Levels(levels={"c": [*"ab"]}).transform(spark.createDataFrame(frame)), ["x", "n"])
    forest = RandomForestRegressor(
        featuresCol="_vector", labelCol="y", numTrees=4, maxDepth=5, seed=0
    ).fit(rows)
    matrix, expected = zip(
        *forest.transform(rows).select(vector_to_array("_vector"), "prediction").collect(),
        strict=True,
    )
    assert " in {" in forest.toDebugString
    np.testing.assert_allclose(
        as_booster(forest, rows).inplace_predict(np.array(matrix)), expected, atol=1e-6
    )
