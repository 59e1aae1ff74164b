"""A stored bundle scores a batch with no Spark."""

import json
from base64 import urlsafe_b64decode
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import xgboost

from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.migrations import migrate
from fraud_spark.inference.scorer import Scorer
from fraud_spark.names import ALERT, REASONS, SCORE, WARNINGS

FILES = (Path(__file__).parents[1] / "store/formats/2/out/models").glob("*/model.json")
STORED = {fields["model"]: fields for fields in (json.loads(file.read_text()) for file in FILES)}
SIZE = 300


def scored(model, rows):
    bundle = Bundle.model_validate_json(json.dumps(migrate(STORED[model], 2)))
    return pa.table(Scorer(bundle).score(rows))


@pytest.fixture(scope="module")
def rows():
    """Each value is one of its column's training deciles."""
    random, profile = np.random.default_rng(0), STORED["trees"]["profile"]
    numbers = {
        name: pa.array(random.choice(column["edges"] or [None], SIZE), pa.float32())
        for name, column in profile["numbers"].items()
    }
    channel = random.choice(profile["categories"]["channel"]["levels"], SIZE)
    return pa.record_batch(numbers | {"channel": pa.array(channel)})


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_columns_in_another_order_give_the_same_result(rows, model):
    expected = scored(model, rows)
    assert len(set(expected[SCORE].to_pylist())) > 10
    assert scored(model, rows.select(rows.schema.names[::-1])).equals(expected)


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_rows_from_the_threshold_up_are_alerts_and_have_reasons(rows, model):
    result = scored(model, rows).to_pandas()
    expected = result[SCORE] >= STORED[model]["alert_threshold"]
    assert 0 < expected.sum() < SIZE
    assert result[ALERT].tolist() == result[REASONS].notna().tolist() == expected.tolist()


def test_rows_rank_as_the_stored_trees_rank_them(rows):
    stored, table = STORED["trees"]["scorer"], rows.to_pandas()
    table["channel"] = table.channel.map(stored["steps"][0]["rates"]["channel"])
    trees = xgboost.Booster(model_file=bytearray(urlsafe_b64decode(stored["predictor"]["booster"])))
    margin = trees.inplace_predict(
        table[[*stored["numbers"], "channel"]].to_numpy(), predict_type="margin"
    )
    score = scored("trees", rows)[SCORE].to_numpy()
    np.testing.assert_array_equal(score.argsort(kind="stable"), margin.argsort(kind="stable"))


def test_a_value_that_training_always_had_is_warned_of_when_missing(rows):
    table = rows[:2].to_pandas().assign(amount=np.float32([20, np.nan]))
    warnings = scored("trees", pa.RecordBatch.from_pandas(table))[WARNINGS].to_pylist()
    assert warnings == [None, ["amount is missing, and never was in training"]]
