import numpy as np
import pytest
import xgboost

from fraud_spark.models.trees import Trees


@pytest.mark.parametrize("booster", ["gbtree", "dart"])
def test_a_long_task_scores_gaps_exactly_as_xgboost_does(booster):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(40_000, 4)).astype(np.float32)
    gaps = random.random(matrix.shape) < [0.2, 0.2, 0.2, 0]
    label = matrix[:, 0] * matrix[:, 3] + 2 * gaps[:, 1] - gaps[:, 2] > 0
    matrix[gaps] = np.nan
    fitted = xgboost.train({"booster": booster, "nthread": 1}, xgboost.DMatrix(matrix, label), 8)
    matrix[::7, 3], matrix[::11, 0] = np.nan, np.finfo(np.float32).max
    margin = Trees.of(fitted, "log_odds").load()
    for _ in range(3):  # From the second batch on, the trees have been rewritten.
        np.testing.assert_array_equal(margin(matrix), fitted.inplace_predict(matrix))
