"""What the rows of a fit look like: a bounded sample of their inputs, and what holds for all."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from fraud_spark.features.columns import all_quoted, categories_of, numbers_of
from fraud_spark.features.sample import collect_batch, hash_sample, sort_by_hash
from fraud_spark.inference.bundle.input_limits import InputLimits
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.names import PART, WEIGHT
from fraud_spark.workflows.stages.training.rows import TrainingRows

PROFILE_ROWS = 20_000
PROFILE_CELLS = 2_000_000


@dataclass(frozen=True)
class InputSample:
    rows: pa.RecordBatch
    limits: InputLimits

    @classmethod
    def of(cls, data: TrainingRows, seed: int) -> "InputSample":
        sample = _sample(data, seed)
        inputs = (*numbers_of(data.rows), *categories_of(data.rows))
        complete = [name for name in inputs if not sample[name].null_count]
        if complete and sample.num_rows < data.split.train.rows:
            train = data.rows.where(F.col(PART) == "train")
            counts = train.selectExpr("count(*)", *map("count({})".format, all_quoted(complete)))
            rows, *present = counts.collect()[0]
            complete = [name for name, n in zip(complete, present, strict=True) if n == rows]
        return cls(sample, InputLimits.of(sample, data.features.schema.numbers, complete))

    def without(self, names: Collection[str]) -> "InputSample":
        complete = [name for name in self.limits.never_missing if name not in names]
        limits = self.limits.model_copy(update={"never_missing": complete})
        return InputSample(self.rows.drop_columns(list(names)), limits)

    def with_fill_values(self, pipeline: PipelineModel) -> PipelineModel:
        medians = {
            name: float(np.quantile(self.rows[name], 0.5, method="inverted_cdf"))
            for name in self.limits.never_missing
            if name in pipeline.numbers
        }
        return pipeline.with_fill_values(medians)


def _sample(data: TrainingRows, seed: int) -> pa.RecordBatch:
    categories, weight = categories_of(data.rows), {WEIGHT} & {*data.rows.columns}
    columns = [*numbers_of(data.rows), *categories, *data.features.conditions, *weight]
    share = min(PROFILE_ROWS, PROFILE_CELLS // len(columns)) / data.split.train.rows
    rows = data.rows.where((F.col(PART) == "train") & hash_sample(share, seed))
    return collect_batch(sort_by_hash(rows, 1), columns, categories)
