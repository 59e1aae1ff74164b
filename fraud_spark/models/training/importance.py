"""The importance of each column to a model, whatever its kind and steps."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.features.sample import collect_batch
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.names import ID, LABEL

ROWS_PER_CLASS = 1_000


def permutation_importance(pipeline: PipelineModel, rows: DataFrame, seed: int) -> dict[str, float]:
    """How far shuffling each column moves the scores of a balanced sample. Largest first."""
    good, bad = (
        rows.where(F.col(LABEL) == label).orderBy(F.xxhash64(ID)).limit(ROWS_PER_CLASS)
        for label in (0, 1)
    )
    sample = collect_batch(good.union(bad), pipeline.columns, pipeline.categories)
    shuffled = sample.take(np.random.default_rng(seed).permutation(sample.num_rows))
    score, names = pipeline.load(), sample.schema.names
    before, importance = score(sample), {}
    for name in names:
        columns = [(shuffled if other == name else sample)[other] for other in names]
        importance[name] = float(np.abs(score(pa.record_batch(columns, names)) - before).mean())
    return dict(sorted(importance.items(), key=lambda item: -item[1]))
