"""What every kind of model must do."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput, FraudSparkError
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.input_limits import InputLimits
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.bundle.training_profile import TrainingProfile
from fraud_spark.models.learners.kinds import KINDS
from fraud_spark.models.scoring import score_rows
from fraud_spark.models.training.fit import Trainer
from fraud_spark.models.training.specs import model_specs
from fraud_spark.names import REASONS, SCORE
from fraud_spark.runtime.frames import checkpoint
from tests.models.planted import CATEGORIES, MODELS, NUMBERS

WEAK = {"rules": 0.7, "own_rules": 0.8, "kmeans_distance": 0.8, "isolation_forest": 0.75}
IN_A_FRESH_PROCESS = """
import pathlib, sys
import numpy, pyarrow.feather
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.scorer import Scorer
folder = pathlib.Path(sys.argv[1])
rows = pyarrow.feather.read_table(folder / "rows").to_batches()[0]
for file in folder.glob("*.json"):
    scorer = Scorer(Bundle.model_validate_json(file.read_text()))
    numpy.save(file.with_suffix(".npy"), scorer.predict(rows))
assert not {"jax", "pyspark"} & sys.modules.keys()
"""


@pytest.fixture(scope="module")
def bundles(entries, bench):
    shared = {
        "version": "1",
        "input_schema": InputSchema(numbers=NUMBERS, categories=CATEGORIES),
        "history": None,
        "profile": TrainingProfile.of(bench.batch(bench.known), NUMBERS, CATEGORIES, []),
        "assumes": {},
        "limits": InputLimits(never_missing=[], ranges={}),
    }
    return {
        name: Bundle(model=name, pipeline=entry.pipeline, alert_threshold=entry.threshold, **shared)
        for name, entry in entries.items()
    }


@pytest.fixture(scope="module")
def reloaded(bundles, bench, new, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    pa.feather.write_feather(pa.table(bench.batch(new)), folder / "rows")
    for name, bundle in bundles.items():
        (folder / f"{name}.json").write_text(bundle.model_dump_json(by_alias=True))
    subprocess.run([sys.executable, "-c", IN_A_FRESH_PROCESS, folder], check=True)
    return {name: np.load(folder / f"{name}.npy") for name in bundles}


@pytest.fixture(scope="module")
def scattered(spark, new):
    """In another order of rows and columns. One partition is empty, and one has no fraud."""
    rows = spark.createDataFrame(new[new.columns[::-1]]).repartitionByRange(2, "_label")
    return checkpoint(rows.union(rows.coalesce(1).where(F.col("_id") == "none")))


@pytest.mark.parametrize("name", MODELS)
def test_learns_a_planted_signal_and_is_calibrated(reloaded, new, name):
    assert roc_auc_score(new._label, reloaded[name]) > WEAK.get(name, 0.9)
    assert reloaded[name].mean() == pytest.approx(new._label.mean(), rel=0.3)


@pytest.mark.parametrize("name", MODELS)
def test_scores_every_row_the_same_on_spark_with_reasons(bundles, reloaded, scattered, name):
    scored = score_rows(scattered, bundles[name], ["_id"]).toPandas()
    scored = scored.astype({"_id": int}).sort_values("_id")
    np.testing.assert_allclose(scored[SCORE], reloaded[name], rtol=0, atol=1e-12)
    assert (scored[REASONS].notna() == (scored[SCORE] >= bundles[name].alert_threshold)).all()
    first = scored[REASONS].dropna().map(lambda reasons: reasons[0])
    assert first.str.split().str[0].mode()[0] in ("label", "echo", "rule")


def test_every_kind_is_fitted_although_a_worker_has_no_rows(bench):
    """Of the kinds that share an engine, one stands for all."""
    shared = {"bagging", "decision_tree", "random_forest", "linear_svm", "pca_error"}
    quick = {"n_estimators": 3, "max_iter": 3, "epochs": 1}
    models = {
        kind: {"kind": kind, "params": {k: v for k, v in quick.items() if k in own.model_fields}}
        for kind, own in KINDS.items()
        if kind not in shared
    }
    whole = bench.rows.coalesce(1)
    rows = checkpoint(whole.where("_id = 'none'").union(whole))
    config = Config.checked({"models": models})
    assert rows.rdd.getNumPartitions() == 2
    for model in Trainer(rows, bench.split, config).fit(model_specs(config).specs):
        assert model.final.load()(bench.batch(bench.known)).std() > 0, model.name


@pytest.mark.parametrize("kind", KINDS)
def test_refuses_an_unknown_parameter_by_name(kind):
    with pytest.raises(BadInput, match=r'models\.m\.params: unknown key "n_estimator"\.'):
        model_specs(Config.checked({"models": {"m": {"kind": kind, "params": {"n_estimator": 1}}}}))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"kind": "lightgbm", "params": {"min_child_weight": 1e6}}, "stopped after 1 of 200 trees"),
        ({"kind": "regression_residual", "params": {"target": "eccho"}}, 'Did you mean "echo"'),
        ({"kind": "xgboost", "params": {"device": "cuda"}}, "has no CUDA"),
    ],
)
def test_a_failure_names_the_model_and_the_cause(bench, model, cause):
    with pytest.raises(FraudSparkError, match=f'Model "mine" failed: .*{cause}'):
        bench.fit({"mine": model}, workers=1)


def test_boosting_stops_early(entries):
    assert 10 < entries["xgboost"].pipeline.predictor.rounds < 500


@pytest.mark.parametrize("given", [None, 7])
def test_a_refit_has_a_fifth_more_rounds_than_the_folds_unless_they_are_given(entries, given):
    stopped = entries["xgboost"].pipeline.predictor
    refit = KINDS["xgboost"](n_estimators=given).for_refit([stopped])
    assert refit.n_estimators == (given or round(1.2 * stopped.rounds))


def test_models_with_the_same_steps_share_them(entries):
    linear, bayes = (entries[name].pipeline for name in ("logistic_regression", "naive_bayes"))
    assert [*map(id, linear.steps)] == [*map(id, bayes.steps)]
    assert linear.steps[-1] is entries["smote_pca"].pipeline.steps[2]


def test_a_vote_shares_its_members_fits(entries):
    member = entries["hard_vote"].pipeline.members[1]
    assert member.predictor is entries["logistic_regression"].pipeline.predictor


def test_a_hard_vote_follows_the_majority_and_ranks_by_votes_then_probability(entries, reloaded):
    voters = MODELS["hard_vote"]["members"]
    votes = sum(reloaded[name] >= entries[name].threshold for name in voters)
    mean, score = np.mean([reloaded[name] for name in voters], axis=0), reloaded["hard_vote"]
    assert set(votes) == {0, 1, 2, 3}
    np.testing.assert_array_equal(score >= entries["hard_vote"].threshold, votes >= 2)
    assert (np.diff(score[np.lexsort([mean, votes])]) >= 0).all()
    assert len(set(score)) == len(set(mean))


def test_a_soft_vote_ranks_by_the_weighted_mean(reloaded):
    mean = np.average([reloaded[n] for n in MODELS["soft_vote"]["members"]], 0, weights=[3, 2, 1])
    assert (np.diff(reloaded["soft_vote"][np.argsort(mean)]) >= 0).all()


def test_a_rule_alerts_exactly_where_it_holds(entries, reloaded, new):
    alerts = reloaded["own_rules"] >= entries["own_rules"].threshold
    np.testing.assert_array_equal(alerts, new.label > 1.5)


def test_a_learned_threshold_is_the_larger_of_the_mean_and_the_shift_between_classes(
    entries, bench
):
    rules, known = entries["rules"].pipeline.predictor.rules, bench.known.query("_fold == -1")
    shift = known.groupby("_label")[["label", "echo"]].mean().diff().iloc[1]
    found = [(test.above, test.threshold) for name in ("label", "echo") for test in rules[name]]
    expected = [(True, shift.label), (False, known.echo.mean())]
    assert found == [(side, pytest.approx(cut, abs=1e-6)) for side, cut in expected]


def test_too_many_rows_are_thinned_with_weights_that_keep_the_base_rate(bench, entries):
    model = {"m": {"kind": "logistic_regression"}}
    thinned, whole = bench.fit(model, most_rows=600)["m"], entries["logistic_regression"]
    margins = [
        own.pipeline.model_copy(update={"calibration": None}).load()(bench.batch(bench.known))
        for own in (thinned, whole)
    ]
    chances = [np.mean(1 / (1 + np.exp(-margin))) for margin in margins]
    assert not np.allclose(*margins, atol=0.01)
    assert chances[0] == pytest.approx(chances[1], rel=0.15)
