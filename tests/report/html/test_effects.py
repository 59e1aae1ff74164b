import numpy as np
import pyarrow as pa
import pytest

from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.report.html.data import FeatureEffects


def test_importance_is_that_of_all_rows_although_the_riskiest_are_explained_first():
    """`rare` adds 10 to one row in 200, and `common` adds or takes 1 in every row."""
    place = np.arange(10_000)
    columns = {"rare": (place < 50) * 10.0, "common": place % 2 * 2.0 - 1}
    predictor = LinearModel(intercept=0, coefficients=[1, 1])
    pipeline = PipelineModel(numbers=list(columns), categories=[], steps=[], predictor=predictor)
    effects = FeatureEffects.of(pipeline, dict.fromkeys(columns, 0.0), pa.record_batch(columns))
    assert effects.importance == pytest.approx([0.05, 1])
