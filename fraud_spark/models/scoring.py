"""Runs a fitted pipeline on a DataFrame, in Arrow batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StringType, StructType

from fraud_spark.data.parsing import expressions
from fraud_spark.errors import BadInput
from fraud_spark.features.columns import beside_inputs, model_inputs
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.pipeline import PipelineModel, append_columns
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.inference.scorer import Scorer
from fraud_spark.names import ALERT, REASONS, SCORE, WARNINGS


def with_conditions(rows: DataFrame, conditions: Mapping[str, Condition]) -> DataFrame:
    """On the columns as they were read, for single precision would move `amount > 199.99`."""
    for column, condition in conditions.items():
        if column not in rows.columns:
            setting = f'The rule "{condition.name}"'
            rows = expressions.with_expression(rows, column, condition.sql, setting)
            if dict(rows.dtypes)[column] != "boolean":
                raise BadInput(f"{setting} must be true or false for each row, as in amount > 0.")
            rows = rows.withColumn(column, F.coalesce(column, F.lit(False)).cast("float"))
    return rows


def select_features(rows: DataFrame, pipeline: PipelineModel, keep: Sequence[str]) -> DataFrame:
    """The pipeline's columns as a task takes them, after `keep`."""
    features = [*model_inputs(pipeline.numbers, pipeline.categories), *pipeline.conditions]
    return with_conditions(rows, pipeline.conditions).selectExpr(*beside_inputs(keep), *features)


def score_rows(rows: DataFrame, bundle: Bundle, keep: Sequence[str]) -> DataFrame:
    """The `keep` columns of every row, and all that the Scorer gives."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        scorer = Scorer(bundle)
        for batch in batches:
            yield append_columns(batch.select(keep), scorer.score(batch))

    features = select_features(rows, bundle.pipeline, keep)
    schema = StructType([features.schema[name] for name in keep])
    schema.add(SCORE, "double").add(ALERT, "boolean")
    schema.add(REASONS, ArrayType(StringType())).add(WARNINGS, ArrayType(StringType()))
    return features.mapInArrow(task, schema)
