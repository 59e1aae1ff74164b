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
from fraud_spark.inference.reasons import Explainer, Wording
from fraud_spark.models.learners.kinds import KINDS
from fraud_spark.models.training.fit import Trainer
from fraud_spark.models.training.specs import model_specs
from fraud_spark.runtime.frames import checkpoint
from tests.models.planted import MODELS

WEAK = {"rules": 0.7, "own_rules": 0.8, "kmeans_distance": 0.8, "isolation_forest": 0.75}
IN_A_FRESH_PROCESS = """
import pathlib, sys
import numpy, pyarrow.feather
from fraud_spark.models.scorer import Scorer
folder = pathlib.Path(sys.argv[1])
rows = pyarrow.feather.read_table(folder / "rows").to_batches()[0]
for file in folder.glob("*.json"):
    numpy.save(file.with_suffix(".npy"), Scorer.model_validate_json(file.read_text()).load()(rows))
assert "jax" not in sys.modules
"""


@pytest.fixture(scope="module")
def reloaded(entries, bench, new, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    pa.feather.write_feather(pa.table(bench.batch(new)), folder / "rows")
    for name, entry in entries.items():
        (folder / f"{name}.json").write_text(entry.pipeline.model_dump_json())
    subprocess.run([sys.executable, "-c", IN_A_FRESH_PROCESS, folder], check=True)
    return {name: np.load(folder / f"{name}.npy") for name in entries}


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
def test_scores_every_row_the_same_on_spark_with_reasons(entries, reloaded, scattered, name):
    pipeline, threshold = entries[name].pipeline, entries[name].threshold
    wordings = {column: Wording(f"{column} is ", "", "missing") for column in pipeline.columns}
    typical = {"label": 0.0, "echo": 0.0, "gappy": 0.0, "kind": "< 1 year"}
    found = pipeline.score(scattered, ["_id"], Explainer(pipeline, typical, wordings, threshold))
    found = found.toPandas().astype({"_id": int}).sort_values("_id")
    np.testing.assert_allclose(found._score, reloaded[name], rtol=0, atol=1e-12)
    assert (found._reasons.notna() == (found._score >= threshold)).all()
    first = found._reasons.dropna().map(lambda reasons: reasons[0].split()[0])
    assert first.mode()[0].startswith(("label", "echo", "_rule_"))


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


def test_boosting_stops_early_unless_the_rounds_are_given(entries):
    stopped = entries["xgboost"].pipeline.predictor
    assert 10 < stopped.rounds < 500
    assert KINDS["xgboost"]().settled([stopped]).n_estimators >= stopped.rounds
    assert KINDS["xgboost"](n_estimators=7).settled([stopped]).n_estimators == 7


def test_models_with_the_same_steps_share_them_and_votes_share_their_members(entries):
    linear, bayes, vote = (
        entries[n].pipeline for n in ("logistic_regression", "naive_bayes", "hard_vote")
    )
    assert [*map(id, linear.steps)] == [*map(id, bayes.steps)]
    assert linear.steps[-1] is entries["smote_pca"].pipeline.steps[2]
    assert vote.members[1].predictor is linear.predictor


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


def test_a_learned_threshold_is_the_larger_of_the_mean_and_the_gap_between_classes(entries, bench):
    rules, known = entries["rules"].pipeline.predictor.rules, bench.known.query("_fold == -1")
    gaps = known.groupby("_label")[["label", "echo"]].mean().diff().iloc[1]
    found = [(test.above, test.threshold) for name in ("label", "echo") for test in rules[name]]
    expected = [(True, gaps.label), (False, known.echo.mean())]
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
