"""The steps that add, drop or weigh training rows."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE, SMOTENC
from pyspark.ml.functions import vector_to_array
from scipy.stats import ks_2samp

from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.features.preprocessing.outliers import SvmOutliers, ZscoreOutliers
from fraud_spark.features.preprocessing.resampling import ClassWeights, Oversample, Undersample
from fraud_spark.features.preprocessing.smote import Smote, synthetic
from fraud_spark.runtime.frames import checkpoint
from tests.features.preprocessing.pipelines import pipeline, training

SIZE, BAD = 2000, 100


@pytest.fixture(scope="module")
def rows(spark):
    """Every other row is held out. The first four of each class lie far out."""
    random, number = np.random.default_rng(0), np.arange(SIZE)
    x = random.uniform(-1, 1, SIZE) + 30 * (number % BAD < 4) * (number < 2 * BAD)
    return checkpoint(
        training(
            spark,
            x=x,
            y=random.uniform(size=SIZE),
            rare=(number % 97 == 5) * 1.0,
            c=random.choice(np.array(["a", "b"], object), SIZE),
            _label=(number < BAD).astype(int),
            _fitting=number % 2 == 0,
        )
    )


def after(rows, *chosen):
    found = pipeline(chosen).fit(rows.where("_fitting")).transform(rows)
    if "_vector" in found.columns:
        found = found.withColumn("_vector", vector_to_array("_vector"))
    table = found.toPandas()
    assert table._id.is_unique
    assert sorted(table[~table._fitting]._id.astype(int)) == list(range(1, SIZE, 2))
    return table[table._fitting]


@pytest.mark.parametrize(
    ("chosen", "good", "bad"),
    [
        ([Undersample(ratio=0.25)], 200, 50),
        ([Oversample()], 950, 950),
        ([Oversample(ratio=0.2), Undersample(ratio=0.5)], 380, 190),
        ([OneHot(), Smote(ratio=0.5)], 950, 475),
    ],
)
def test_only_fitting_rows_are_resampled_to_the_ratio(rows, chosen, good, bad):
    found = after(rows, *chosen)
    assert found._label.value_counts()[[0, 1]].tolist() == pytest.approx([good, bad], rel=0.12)
    if "_vector" in found:
        assert {tuple(levels) for levels in found._vector} == {(1, 0, 0), (0, 1, 0)}


def test_smote_makes_the_same_rows_however_they_are_partitioned(rows):
    made = (after(own.drop("c"), Smote()) for own in (rows, rows.repartition(3, "y")))
    one, other = (own.sort_values("_id")[["x", "y"]].to_numpy() for own in made)
    np.testing.assert_array_equal(one, other)


def test_class_weights_balance_the_classes_at_a_mean_of_one(rows):
    found = after(rows, ClassWeights())
    assert found.groupby("_label")._fit_weight.sum().tolist() == pytest.approx([500, 500])


@pytest.mark.parametrize(("keep_bad", "gone"), [(True, {100, 102}), (False, {0, 2, 100, 102})])
def test_far_rows_leave_the_training_rows_alone(rows, keep_bad, gone):
    kept = after(rows, ZscoreOutliers(keep_bad=keep_bad))._id.astype(int)
    assert set(range(0, SIZE, 2)) - set(kept) == gone


def test_a_one_class_svm_removes_about_its_share_and_the_far_rows(rows):
    kept = after(rows.drop("rare"), OneHot(), SvmOutliers(nu=0.03))._id.astype(int)
    gone = set(range(0, SIZE, 2)) - set(kept)
    assert {100, 102} <= gone
    assert len(gone) == pytest.approx(30, abs=10)


def test_among_few_distinct_rows_none_is_an_outlier(rows):
    assert len(after(rows.drop("x", "y", "rare"), OneHot(), SvmOutliers())) == SIZE / 2


def test_clipping_keeps_every_row(rows):
    before, found = after(rows), after(rows, ZscoreOutliers(action="clip", threshold=2))
    assert len(found) == SIZE / 2
    assert found.x.max() == pytest.approx(before.x.mean() + 2 * before.x.std(ddof=0))
    assert found.rare.max() == 1


def ours(matrix, groups, count):
    return np.vstack([rows for _, rows in synthetic(matrix, groups, 5, count, 0)])


def theirs(sampler, matrix, count):
    both = np.vstack([matrix, np.tile(matrix[0], (len(matrix) + count, 1))])
    return sampler.fit_resample(both, np.arange(len(both)) < len(matrix))[0][len(both) :]


def test_new_rows_are_spread_as_imbalanced_learns():
    matrix = np.random.default_rng(0).lognormal(size=(40, 3))
    found, expected = ours(matrix, [], 20_000), theirs(SMOTE(random_state=0), matrix, 20_000)
    for view in (*np.eye(3), [1, -1, 0.5]):
        assert ks_2samp(found @ view, expected @ view).statistic < 0.015
    # The yardstick can tell: rows that were merely copied are spread differently.
    assert ks_2samp(np.tile(matrix[:, 0], 500), expected[:, 0]).statistic > 0.03


def test_categories_are_chosen_as_by_imbalanced_learn():
    random = np.random.default_rng(0)
    level = random.choice(2, 60, p=[0.7, 0.3])
    numbers = random.normal(size=(60, 2)) + level[:, None]
    found = ours(np.column_stack([numbers, np.eye(2)[level]]), [slice(2, 4)], 20_000)
    expected = theirs(SMOTENC([2], random_state=0), np.column_stack([numbers, level]), 20_000)
    assert {tuple(row) for row in found[:, 2:]} == {(1, 0), (0, 1)}
    assert found[:, 3].mean() == pytest.approx(expected[:, 2].mean(), abs=0.015)
    assert ks_2samp(found[found[:, 3] == 1, 0], expected[expected[:, 2] == 1, 0]).statistic < 0.04
