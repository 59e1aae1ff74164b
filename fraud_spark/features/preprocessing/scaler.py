"""Standardises the numbers. One-hot columns keep their 0 and 1, so rare levels stay small."""

from functools import partial

from pydantic import Field
from pyspark.ml.feature import StandardScaler
from pyspark.sql import DataFrame

from fraud_spark.features.columns import all_quoted, assemble, numbers_of, with_expressions
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.sample import in_one_task
from fraud_spark.inference.transforms.scaling import ScalerModel
from fraud_spark.names import SAMPLED, VECTOR


class Scaler(Step):
    slot = "scale"
    needs_dense = True

    clip: float | None = Field(5, gt=0)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        means, factors = {}, {}
        if names:
            sample = assemble(in_one_task(rows.selectExpr(*all_quoted(names), SAMPLED)), names)
            scaler = StandardScaler(inputCol=VECTOR, outputCol="_scaled").fit(sample)
            moments = zip(names, scaler.mean.toArray(), scaler.std.toArray(), strict=True)
            for name, mean, std in moments:
                means[name], factors[name] = mean, 1 / std if std else 0.0
        model = ScalerModel(means=means, factors=factors, clip=self.clip)
        return FittedStage(model, partial(_scale, model))


def _scale(model: ScalerModel, rows: DataFrame) -> DataFrame:
    limit = f"double('{model.clip or 'inf'}')"
    scaled = {n: f"(`{n}` - {mean!r}D) * {model.factors[n]!r}D" for n, mean in model.means.items()}
    clipped = {n: f"greatest(-{limit}, least({limit}, {sql}))" for n, sql in scaled.items()}
    return with_expressions(rows, clipped)
