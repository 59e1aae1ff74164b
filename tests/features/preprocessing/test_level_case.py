"""A category's levels are told apart without their case."""

import numpy as np
import pyarrow as pa
import pytest

from fraud_spark.features.preprocessing.one_hot import OneHot
from fraud_spark.features.preprocessing.target_encoder import TargetEncoder
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.inference.transforms.encoding import TargetEncoderModel
from tests.features.preprocessing.pipelines import batch_matrix, pipeline, spark_matrix, training

SPELLINGS = [("web", "WEB", "Web"), ("οδος", "ΟΔΟΣ", "Οδος"), ("İzmir", "İZMIR", "İzmIr")]


@pytest.mark.parametrize("step", [OneHot(), TargetEncoder()])
def test_every_spelling_of_a_level_is_encoded_alike_in_training_and_in_scoring(spark, step):
    values = np.array([one for own in SPELLINGS for one in own] * 10, object)
    level = np.arange(90) % 9 // 3
    rows = training(spark, c=values, _label=(np.arange(90) < 25 * level).astype(int))
    model = pipeline([step]).fit(rows)
    found = batch_matrix(model, c=values)
    assert found == pytest.approx(spark_matrix(model, rows))
    assert [len(np.unique(found[level == n], axis=0)) for n in range(3)] == [1, 1, 1]
    assert len(np.unique(found, axis=0)) == 3


def test_a_model_that_learned_two_spellings_keeps_both_and_gives_others_the_commoner():
    fitted_transform = TargetEncoderModel(prior=0.1, rates={"c": {"web": 0.3, "Web": 0.2}})
    batch = FeatureBatch(4, {}, {"c": pa.array(["Web", "WEB", "post", "web"])})
    assert fitted_transform.apply(batch).numbers["c__rate"].tolist() == [0.2, 0.3, 0.1, 0.3]
