import pandas as pd
import pyarrow as pa
import pytest

from fraud_spark.inference.scorer import Scorer
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.registry import Registry
from tests.projects import on, scores

DAY = "2024-02-05"


def stored(project):
    return project.table("features").astype({"id": int}).set_index("id").sort_index()


def test_a_models_features_give_its_stored_scores(spark, trained_with_history):
    project = trained_with_history
    project.job("score", "--date", DAY)
    project.job("features", "--date", DAY)

    rows, expected = stored(project), scores(project)
    bundle = Registry(StoragePath(spark, str(project.out))).load(None)
    batch = pa.RecordBatch.from_pandas(rows[bundle.pipeline.columns], preserve_index=False)
    assert rows.index.equals(expected.index)
    assert Scorer(bundle).predict(batch) == pytest.approx(expected.score.to_numpy(), rel=1e-9)
    assert set(rows._model_version) == {bundle.version}


def test_history_is_written_with_no_model_no_label_and_no_sensitive_value(project, payments):
    mail = "holder" + payments.card.astype(str) + "@example.com"
    project.save(payments.drop(columns=["fraud", "card"]).assign(mail=mail, source="app"))
    columns = {"id": "id", "time": "at", "amount": "amount", "entities": ["mail"]}
    project.configure(columns=columns, history={"windows": ["7d"]}).job("features", "--date", DAY)

    rows, day = stored(project), on(payments, DAY).set_index("id")
    pairs = day.reset_index().merge(payments, on="card", suffixes=("", "_then"))
    age = pairs["at"] - pairs["at_then"]
    counts = pairs[age.between(pd.Timedelta(0), pd.Timedelta("7D"), "left")].groupby("id").size()
    assert rows.mail__count_7d.to_dict() == counts.to_dict()
    assert rows.channel.to_dict() == day.channel.to_dict()
    assert "example.com" not in rows.to_csv()
