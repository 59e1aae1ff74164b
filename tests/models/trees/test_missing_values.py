import numpy as np
import xgboost

from fraud_spark.models.trees.missing_values import Sentinels


def rows_with_missing_values():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(40_000, 4)).astype(np.float32)
    missing = random.random(matrix.shape) < [0.2, 0.2, 0.2, 0]
    label = matrix[:, 0] * matrix[:, 3] + 2 * missing[:, 1] - missing[:, 2] > 0
    matrix[missing] = np.nan
    return matrix, label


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


def test_a_split_of_missing_values_from_the_rest_holds_on_rows_as_they_are():
    flag = np.tile(np.float32([0, 1, np.nan]), 100)[:, None]
    sentinels, label = Sentinels(1, [0]), np.isnan(flag[:, 0])
    only_the_copy = sentinels.filled(flag) * np.float32([0, 1])
    grown = xgboost.train({"nthread": 1}, xgboost.QuantileDMatrix(only_the_copy, label), 1)
    np.testing.assert_array_equal(
        sentinels.with_missing(grown).inplace_predict(flag) > 1 / 3, label
    )
