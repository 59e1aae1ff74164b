import numpy as np
import pytest
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression

from fraud_spark.features.preprocessing.multivariate_imputers import (
    KnnImputer,
    PmmImputer,
    RegressionImputer,
)
from fraud_spark.inference.transforms.batch import FeatureBatch

NAMES = [*"abcd"]
STEPS = [KnnImputer(), RegressionImputer(), PmmImputer(), PmmImputer(draws=1)]


def table(seed, size=1500):
    """Four views of one factor, the last in whole numbers; and the same with a fifth masked."""
    random = np.random.default_rng(seed)
    true = random.normal(size=(size, 1)) * [1, 20, -3, 2] + random.normal(size=(size, 4)) * [
        0.3,
        6,
        1,
        0.5,
    ]
    true[:, 3] = true[:, 3].round()
    true = true.astype(np.float32)
    return true, np.where(random.random(true.shape) < 0.2, np.nan, true)


def filled(fitted_transform, rows):
    return fitted_transform.apply(
        FeatureBatch(len(rows), dict(zip(NAMES, rows.T, strict=True)), {})
    ).matrix(float)


@pytest.mark.parametrize("step", STEPS)
def test_fills_beat_the_median_and_leave_known_values_alone(step):
    known, (true, masked) = table(0)[1], table(1)
    found, gaps = filled(step.fit_sample(NAMES, known, 0), masked), np.isnan(masked)
    np.testing.assert_array_equal(found[:, :4][~gaps], true[~gaps])
    np.testing.assert_array_equal(found[:, 4:], gaps)
    errors = ((guess - true) ** 2 * gaps for guess in (found[:, :4], np.nanmedian(known, axis=0)))
    assert (next(errors).sum(axis=0) < 0.5 * next(errors).sum(axis=0)).all()


@pytest.mark.parametrize("step", STEPS)
def test_a_row_gets_the_same_fill_in_any_batch(step):
    fitted_transform, masked = (
        step.fit_sample(NAMES, table(0)[1].round(), 0),
        table(1, 150)[1].round(),
    )
    fitted_transform = type(fitted_transform).model_validate_json(
        fitted_transform.model_dump_json()
    )
    alone = np.vstack([filled(fitted_transform, row[None]) for row in masked])
    np.testing.assert_array_equal(filled(fitted_transform, masked[::-1])[::-1], alone)


@pytest.mark.parametrize("step", STEPS)
def test_empty_rows_empty_columns_and_new_missing_values_are_filled(step):
    known = table(0)[1]
    known[:, 0], known[:, 1] = np.nan, 7
    rows = np.array([[np.nan] * 4, [1, np.nan, 1e30, np.nan]], np.float32)
    found = filled(step.fit_sample(NAMES, known, 0), rows)
    assert np.isfinite(found).all()
    assert found[:, 1].tolist() == [7, 7]


def test_matching_fills_with_values_that_occur():
    found = filled(PmmImputer().fit_sample(NAMES, table(0)[1], 0), table(1)[1])[:, 3]
    np.testing.assert_allclose(found, found.round(), atol=1e-9)


def test_neighbours_are_scikit_learns_on_standardised_columns():
    known, masked = table(0)[1].astype(float), table(1, 200)[1]
    spread = np.nanstd(known, axis=0)
    expected = KNNImputer(n_neighbors=10).fit(known / spread).transform(masked / spread)
    found = filled(KnnImputer().fit_sample(NAMES, known, 0), masked)[:, :4] / spread
    assert np.median(np.abs(found - expected)[np.isnan(masked)]) < 1e-3


def test_regression_is_least_squares_on_the_other_columns():
    known = table(0)[0]
    known[:100, 0] = np.nan
    expected = LinearRegression().fit(known[100:, 1:], known[100:, 0]).predict(known[:100, 1:])
    found = filled(RegressionImputer().fit_sample(NAMES, known, 0), known[:100])
    np.testing.assert_allclose(found[:, 0], expected, atol=0.01)
