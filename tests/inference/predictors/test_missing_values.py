import numpy as np
import pytest
import xgboost

from fraud_spark.inference.predictors.missing_values import Sentinels, without_missing
from fraud_spark.inference.predictors.trees import TreeModel


def rows_with_missing_values():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(40_000, 4)).astype(np.float32)
    gaps = random.random(matrix.shape) < [0.2, 0.2, 0.2, 0]
    label = matrix[:, 0] * matrix[:, 3] + 2 * gaps[:, 1] - gaps[:, 2] > 0
    matrix[gaps] = np.nan
    return matrix, label


@pytest.mark.parametrize("booster", ["gbtree", "dart"])
def test_a_long_task_scores_missing_values_exactly_as_xgboost_does(booster):
    matrix, label = rows_with_missing_values()
    fitted = xgboost.train({"booster": booster, "nthread": 1}, xgboost.DMatrix(matrix, label), 8)
    matrix[::7, 3], matrix[::11, 0] = np.nan, np.finfo(np.float32).max
    margin = TreeModel.of(fitted, "log_odds").load()
    for _ in range(3):  # From the second batch on, the trees have been rewritten.
        np.testing.assert_array_equal(margin(matrix), fitted.inplace_predict(matrix))


def test_trees_grown_on_filled_rows_give_the_same_sums_on_rows_with_missing_values():
    matrix, label = rows_with_missing_values()
    sentinels = Sentinels(4, [0, 1, 2])
    grown = xgboost.train(
        {"nthread": 1}, xgboost.QuantileDMatrix(sentinels.filled(matrix), label), 8
    )
    np.testing.assert_array_equal(
        sentinels.with_missing(grown).inplace_predict(matrix),
        grown.inplace_predict(sentinels.filled(matrix)),
    )


def test_a_split_of_missing_values_from_the_rest_can_be_rewritten_again():
    flag = np.tile(np.float32([0, 1, np.nan]), 100)[:, None]
    sentinels, label = Sentinels(1, [0]), np.isnan(flag[:, 0])
    only_the_copy = sentinels.filled(flag) * np.float32([0, 1])
    grown = xgboost.train({"nthread": 1}, xgboost.QuantileDMatrix(only_the_copy, label), 1)
    again, filling = without_missing(sentinels.with_missing(grown))
    np.testing.assert_array_equal(again.inplace_predict(filling.filled(flag)) > 1 / 3, label)
