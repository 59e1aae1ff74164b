import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fraud_spark import api
from fraud_spark.errors import BadInput


def test_a_notebook_trains_saves_loads_scores_and_measures(spark, payments, tmp_path):
    rows = spark.createDataFrame(payments)
    known, new = payments[:5000], rows.where("id >= 5000")
    zone = spark.conf.get("spark.sql.session.timeZone")
    model = api.train(
        known,
        columns={"label": "fraud", "id": "id", "exclude": ["at"]},
        models={"m": {"kind": "logistic_regression", "params": {"max_iter": 8}}},
        split={"test": 0},
        timezone="Asia/Tokyo",
        quiet=True,
    )
    assert spark.conf.get("spark.sql.session.timeZone") == zone
    assert model.figures.lift.where("split = 'validation'").count() == 20
    model.save(str(tmp_path / "model"))

    scored = api.load(str(tmp_path / "model")).score(new, keep=["fraud"])
    found = scored.toPandas().astype({"fraud": int}).sort_values("id", ignore_index=True)
    backwards = payments[5000:].drop(columns="fraud")[::-1]
    expected = found.score.set_axis(range(5000, 6000))[::-1]
    pd.testing.assert_series_equal(model.score(backwards).score, expected)
    assert found.score.mean() == pytest.approx(found.fraud.mean(), rel=0.15)
    auc = api.lift(scored, "fraud", "score").metrics.where("metric = 'roc_auc'").first().value
    assert auc == pytest.approx(roc_auc_score(found.fraud, found.score))
    assert auc > 0.8


def test_what_is_no_frame_is_told_what_is_taken():
    with pytest.raises(BadInput, match="Spark or pandas DataFrame, but a list"):
        api.train([{"x": 1}])
