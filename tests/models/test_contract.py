"""What every kind of model must do."""

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import roc_auc_score

from fraud_spark import session
from fraud_spark.config.job import Config, ModelConfig
from fraud_spark.data.split import Size, Split
from fraud_spark.errors import BadInput
from fraud_spark.features.columns import model_inputs
from fraud_spark.models.fitting import fit_all
from fraud_spark.models.kinds import LEARNERS, recipes
from fraud_spark.models.scorer import Scorer

MODELS = {kind: {"kind": kind} for kind in LEARNERS} | {
    "spark_forest": {
        "kind": "random_forest",
        "params": {"engine": "spark", "n_estimators": 10, "max_depth": 5, "max_features": 0.7},
    },
    "pca_xgboost": {"kind": "xgboost", "steps": [{"kind": "pca"}]},
}
NUMBERS, CATEGORIES = ["label", "gappy", "never"], ["kind"]


def planted(seed, size, levels):
    """The column `label` is an ordinary feature whose name xgboost.spark also uses."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(size, 2)), columns=["label", "gappy"])
    rows["never"] = np.nan
    rows["kind"] = random.choice(np.array(levels, object), size)
    odds = 2 * rows.label + 2 * (rows.kind == "[risky]") - 4
    rows["_label"] = (random.logistic(size=size) < odds).astype(int)
    rows.loc[::7, "gappy"] = np.nan
    return rows.assign(_id=rows.index.astype(str))


@pytest.fixture(scope="module")
def scorers(spark):
    known = planted(0, 3000, ["[risky]", "< 1 year", None]).sort_values("_label")
    known["_fold"] = np.where(known.index % 5 == 0, 0, -1)
    rows = spark.createDataFrame(known).selectExpr(
        "_id", "_label", "_fold", "'train' AS _part", *model_inputs(NUMBERS, CATEGORIES)
    )
    # Two workers, one of which gets no fraud.
    halves = (
        rows.where(rule).coalesce(1)
        for rule in ("_label = 0 AND _id LIKE '1%'", "_label = 1 OR _id NOT LIKE '1%'")
    )
    rows = session.materialised(next(halves).union(next(halves)))
    train, fold = (
        Size(len(part), int(part._label.sum())) for part in (known, known[known._fold == 0])
    )
    split = Split(train, Size(0, 0), [fold], F.lit(True), F.lit(False), F.col("_fold"))
    fitted = fit_all(rows, recipes(Config.checked({"models": MODELS}).models), split, 0, print)
    return {model.name: model.final for model in fitted}


@pytest.fixture(scope="module")
def new():
    rows = planted(1, 2000, ["[risky]", "< 1 year", None, "unseen"])
    rows.loc[:2, ["gappy", "never"]] = [[np.inf, 1], [-np.inf, 1e300], [1e30, -1]]
    return rows


def scores(scorer, rows):
    found = scorer.score(rows, ["_id"]).toPandas()
    return found.set_index(found._id.astype(int))._score.sort_index()


@pytest.mark.parametrize("name", MODELS)
def test_learns_a_planted_signal_and_scores_the_same_after_a_reload(spark, scorers, new, name):
    rows = spark.createDataFrame(new)
    first = scores(scorers[name], rows.coalesce(1))
    assert first.index.tolist() == new.index.tolist()
    assert np.isfinite(first).all()
    assert roc_auc_score(new._label, first) > 0.85
    reloaded = Scorer.model_validate_json(scorers[name].model_dump_json())
    shuffled = rows.select(*reversed(rows.columns)).repartition(3, "_label")
    np.testing.assert_allclose(scores(reloaded, shuffled), first, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", LEARNERS)
def test_refuses_an_unknown_parameter_by_name(kind):
    real = list(LEARNERS[kind].model_fields)[-1]
    with pytest.raises(
        BadInput, match=f'models.m.params: unknown key "{real}s". Did you mean "{real}"'
    ):
        recipes({"m": ModelConfig(kind=kind, params={f"{real}s": 1})})


def test_boosting_stops_early_unless_the_rounds_are_given(scorers):
    stopped = scorers["xgboost"].predictor
    assert 10 < stopped.rounds < 500
    assert LEARNERS["xgboost"]().settled([stopped]).n_estimators >= stopped.rounds
    assert LEARNERS["xgboost"](n_estimators=7).settled([stopped]).n_estimators == 7
