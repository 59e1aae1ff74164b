"""Steps that run their fitted transform on Spark too. The two paths are then one function, so
Spark's rows are held to a value from elsewhere."""

import numpy as np
import pytest
from scipy.signal import correlate
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression

from fraud_spark.features.preprocessing.autoencoder import Autoencoder, ConvAutoencoder
from fraud_spark.features.preprocessing.lda import Lda
from fraud_spark.features.preprocessing.multivariate_imputers import (
    KnnImputer,
    PmmImputer,
    RegressionImputer,
)
from tests.features.preprocessing.pipelines import pipeline, spark_matrix, training

RANDOM = np.random.default_rng(0)
LABEL = (RANDOM.random(600) < 0.2).astype(int)
FACTOR = RANDOM.normal(size=(600, 1)) + LABEL[:, None]
VALUES = np.float32(FACTOR * [1, 2, -3, 1] + RANDOM.normal(0, 0.2, (600, 4))).astype(float)
HIDDEN = np.arange(600) < 60
MASKED = np.where(HIDDEN[:, None] & (np.arange(4) == 0), np.nan, VALUES)


def on_spark(spark, step, values):
    rows = training(spark, **dict(zip("abcd", values.T, strict=True)), _label=LABEL)
    model = pipeline([step]).fit(rows)
    return spark_matrix(model, rows), model.stages[0].fitted_transform


def least_squares():
    fit = LinearRegression().fit(VALUES[~HIDDEN, 1:], VALUES[~HIDDEN, 0])
    return fit.predict(VALUES[HIDDEN, 1:])


def test_knn_fills_are_scikit_learns(spark):
    matrix, _ = on_spark(spark, KnnImputer(), MASKED)
    std = np.nanstd(MASKED, axis=0)
    expected = KNNImputer(n_neighbors=10).fit_transform(MASKED / std) * std
    assert np.median(np.abs(matrix[:, :4] - expected)[HIDDEN, 0]) < 1e-3


def test_regression_fills_are_least_squares(spark):
    matrix, _ = on_spark(spark, RegressionImputer(), MASKED)
    np.testing.assert_allclose(matrix[HIDDEN, 0], least_squares(), atol=0.02)


def test_matched_fills_are_known_values_near_the_least_squares(spark):
    fills = on_spark(spark, PmmImputer(), MASKED)[0][HIDDEN, 0]
    assert np.abs(fills[:, None] - VALUES[~HIDDEN, 0]).min(axis=1).max() < 1e-9
    assert np.median(np.abs(fills - least_squares())) < 0.15


def test_the_discriminant_is_scikit_learns(spark):
    matrix, _ = on_spark(spark, Lda(shrinkage=0), VALUES)
    direction = LinearDiscriminantAnalysis().fit(VALUES, LABEL).coef_[0]
    expected = VALUES @ direction / np.linalg.norm(direction)
    np.testing.assert_allclose(matrix[:, 0], expected, atol=1e-5)


def test_a_dense_code_is_a_rectified_layer_and_a_linear_one(spark):
    matrix, fitted = on_spark(spark, Autoencoder(hidden=(5,), components=2, epochs=1), VALUES)
    weights, biases = fitted.network.weights, fitted.network.biases
    expected = (VALUES @ weights[0] + biases[0]).clip(0) @ weights[1] + biases[1]
    np.testing.assert_allclose(matrix, expected, atol=1e-9)


def test_a_convolutional_code_is_two_rounds_of_scipys_correlation_and_pooling(spark):
    matrix, fitted = on_spark(spark, ConvAutoencoder(filters=(3, 2), epochs=1), VALUES)
    signal = ((VALUES - VALUES.min(axis=0)) / np.ptp(VALUES, axis=0))[7][:, None]
    for weights, biases in zip(fitted.network.weights[:2], fitted.network.biases, strict=False):
        padded, taps = np.pad(signal, ((1, 1), (0, 0))), np.transpose(weights)
        channels = [correlate(padded, tap.reshape(3, -1), "valid")[:, 0] for tap in taps]
        signal = np.tanh(np.transpose(channels) + biases).reshape(-1, 2, len(biases)).max(axis=1)
    assert matrix[7] == pytest.approx(signal.ravel(), abs=1e-5)
