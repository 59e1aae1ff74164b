import numpy as np
import pytest
from pyspark.sql import functions as F
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from fraud_spark.errors import BadInput
from fraud_spark.features.columns import features_of, model_inputs
from fraud_spark.features.preprocessing.autoencoder import (
    AutoencoderParams,
)
from fraud_spark.features.preprocessing.imputer import Imputer
from fraud_spark.features.preprocessing.kinds import DENSE, FOR_TREES, order_steps
from fraud_spark.features.preprocessing.multivariate_imputers import (
    KnnImputer,
)
from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.features.preprocessing.outliers import SvmOutliers, ZscoreOutliers
from fraud_spark.features.preprocessing.pca import Pca
from fraud_spark.features.preprocessing.scaler import Scaler
from fraud_spark.features.preprocessing.selection import Boruta, CorrelationFilter
from fraud_spark.features.preprocessing.smote import Smote
from fraud_spark.features.preprocessing.target_encoder import TargetEncoder
from tests.features.preprocessing.pipelines import batch_matrix, pipeline, spark_matrix, training


def test_values_that_are_not_finite_become_missing(spark):
    values = [1.5, float("nan"), float("inf"), -float("inf"), 1e300, None, -2.0]
    rows = spark.createDataFrame([(value,) for value in values], "x double")
    assert [row.x for row in rows.selectExpr(*model_inputs(["x"], [])).collect()] == [
        1.5,
        *[None] * 5,
        -2,
    ]


@pytest.mark.parametrize(("strategy", "fill"), [("mean", 3.6), ("median", 2), ("mode", 1)])
def test_missing_values_are_filled_and_flagged(spark, strategy, fill):
    rows = training(spark, x=[1, 1, 2, 4, 10, np.nan], empty=[np.nan] * 6, c=[*"aab", *[None] * 3])
    model = pipeline([Imputer(strategy=strategy, categories="mode")]).fit(rows)
    last = model.transform(rows).where("_id = '5'").collect()[0]
    assert (last.x, last.x__missing, last.empty, last.c) == (pytest.approx(fill), 1, 0, "a")


def test_rare_and_unseen_levels_share_a_column_and_ids_get_none(spark):
    rows = training(spark, c=[*"aaaabbbz", *[None] * 2], key=[f"k{n}" for n in range(10)])
    model = pipeline([OneHot(min_rows=2)]).fit(rows)
    matrix = batch_matrix(model, c=["a", "b", None, "z", "< new"], key=["k1"] * 5)
    assert matrix.tolist() == np.eye(4)[[0, 1, 2, 3, 3]].tolist()


def test_a_column_of_a_million_ids_brings_few_levels_to_the_driver(spark):
    rows = spark.range(1_000_000).selectExpr("string(id) AS c", "true AS _sampled")
    fitted_transform = OneHot(min_rows=1, max_levels=7).fit(rows, 0).fitted_transform
    assert len(fitted_transform.levels["c"]) == 7


@pytest.mark.parametrize("step", [Pca(components=2), Pca(variance=0.9)])
def test_components_are_centred_and_match_scikit_learn(spark, step):
    random = np.random.default_rng(0)
    values = (random.normal(size=(300, 4)) * [5, 3, 0.5, 0.1] + 100).astype(np.float32)
    rows = training(spark, **dict(zip("abcd", values.T, strict=True)))
    found = spark_matrix(pipeline([step]).fit(rows), rows)
    expected = PCA(step.components or step.variance).fit_transform(values.astype(float))
    assert found.shape == expected.shape == (300, 2)
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-6)


def test_too_many_components_are_refused(spark):
    with pytest.raises(BadInput, match="3 components of only 1"):
        Pca(components=3).fit(training(spark, x=[1.0, 2.0, 4.0]), 0)


def test_the_rates_of_many_levels_do_not_leak_a_rows_own_label(spark):
    random = np.random.default_rng(0)
    labels, levels = random.integers(2, size=4000), random.integers(400, size=4000).astype(str)
    rows = training(spark, c=levels.astype(object), _label=labels)
    model = pipeline([TargetEncoder()]).fit(rows)
    assert roc_auc_score(labels, spark_matrix(model, rows)[:, 0]) < 0.53
    assert roc_auc_score(labels, batch_matrix(model, c=levels)[:, 0]) > 0.63


def test_a_rate_is_shrunk_towards_the_overall_rate(spark):
    rows = training(spark, c=[*"aaaaabbbbb"], _label=[1, 1, 1, 1, 0, 1, 0, 0, 0, 0])
    model = pipeline([TargetEncoder(smoothing=1)]).fit(rows)
    assert batch_matrix(model, c=["a", "b", "new"])[:, 0] == pytest.approx([5 / 7, 2 / 7, 0.5])


@pytest.mark.parametrize(
    "chosen",
    [
        FOR_TREES,
        DENSE,
        (Imputer(), TargetEncoder(), Scaler(clip=None), Pca(components=3)),
        (ZscoreOutliers(action="clip"), OneHot(), KnnImputer()),
        (CorrelationFilter(), *DENSE, SvmOutliers(action="clip")),
    ],
)
def test_the_scoring_path_equals_the_fitted_pipeline(spark, chosen):
    def columns(seed, levels):
        random = np.random.default_rng(seed)
        return {
            "gappy": np.where(random.random(600) < 0.2, np.nan, random.normal(size=600)),
            "skewed": random.lognormal(0, 3, 600),
            "constant": np.ones(600),
            "few": random.choice(np.array([*levels, None], object), 600),
            "many": random.integers(20 * len(levels), size=600).astype(str).astype(object),
        }

    known = training(spark, **columns(0, ["a", "< 1 year"]), _label=np.arange(600) % 2)
    new = columns(1, ["a", "< 1 year", "unseen"])
    model = pipeline(chosen).fit(known)
    expected = spark_matrix(
        model, training(spark, **new, _label=np.zeros(600)).withColumn("_fitting", F.lit(False))
    )
    np.testing.assert_allclose(batch_matrix(model, **new), expected, atol=1e-9)


def test_every_column_of_the_matrix_has_its_name_and_source(spark):
    rows = training(spark, x=[1, 2, np.nan, 4.0], c=[*"aabb"], card__count_1d=[1.0] * 4)
    encoded = pipeline([Imputer(), OneHot(min_rows=2), Scaler()]).fit(rows).transform(rows)
    assert features_of(encoded) == [
        ("x", "x", None),
        ("card__count_1d", "card__count_1d", None),
        ("x__missing", "x", "missing"),
        ("c=a", "c", "one_hot"),
        ("c=b", "c", "one_hot"),
        ("c=<INFREQUENT>", "c", "one_hot"),
    ]


def test_principal_components_have_no_one_source(spark):
    rows = training(spark, x=[1, 2, 3, 5.0], c=[*"abab"])
    reduced = pipeline([OneHot(min_rows=2), Pca(components=2)]).fit(rows).transform(rows)
    assert features_of(reduced) == [("pca__0", None, None), ("pca__1", None, None)]


def test_a_given_step_replaces_the_default_in_its_slot():
    assert order_steps(FOR_TREES, [OneHot()], "m") == (OneHot(),)


def test_a_step_that_needs_dense_rows_brings_the_steps_that_make_them():
    given = [Pca(components=2), Imputer(strategy="mean")]
    assert order_steps(FOR_TREES, given, "m") == (given[1], OneHot(), Scaler(), given[0])


def test_steps_on_the_input_columns_come_first():
    boruta, smote, pca = Boruta(), Smote(), Pca()
    assert order_steps((), [boruta, smote, pca], "m") == (boruta, *DENSE, smote, pca)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([OneHot(), TargetEncoder()], "two encode steps"),
        ([Smote(), Boruta()], "boruta works on the columns as they are read"),
    ],
)
def test_steps_that_cannot_go_together_are_refused(given, message):
    with pytest.raises(BadInput, match=message):
        order_steps((), given, "m")


@pytest.mark.parametrize("shape", ["dense", "convolutional"])
def test_an_autoencoder_finds_the_few_factors_behind_its_columns(shape):
    random = np.random.default_rng(0)
    waves = np.array([np.sin(np.arange(14) / 3), np.cos(np.arange(14) / 5)])
    rows = random.normal(size=(2000, 2)) @ waves
    descent = AutoencoderParams(epochs=40, batch_size=64, learning_rate=0.01)
    network = (
        descent.dense(rows, [16], 2, 0)
        if shape == "dense"
        else descent.convolutional(rows, (8, 2), 0)
    )
    assert network.code(rows).shape == (2000, 2 if shape == "dense" else 8)
    assert (network.errors(rows) ** 2).mean() < 0.05 * (rows * network.factor).var(axis=0).mean()
    assert (network.errors(rows) ** 2).mean() == pytest.approx(network.losses[-1], abs=0.003)
