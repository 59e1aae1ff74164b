"""Standardises the numbers. One-hot columns keep their 0 and 1, so rare levels stay small."""

from dataclasses import replace
from math import inf
from typing import Literal

import numpy as np
from pydantic import Field
from pyspark.ml.feature import StandardScaler
from pyspark.sql import DataFrame

from fraud_spark.features.columns import Batch, all_quoted, numbers_of, packed, with_expressions
from fraud_spark.features.sample import in_one_task
from fraud_spark.features.steps.base import FittedStage, Kernel, Step
from fraud_spark.names import SAMPLED, VECTOR


class Scales(Kernel):
    kind: Literal["scale"] = "scale"
    means: dict[str, float]
    factors: dict[str, float]
    clip: float | None

    def apply(self, batch: Batch) -> Batch:
        limit = self.clip or inf
        scaled = {
            name: np.clip((values - self.means[name]) * self.factors[name], -limit, limit)
            for name, values in batch.numbers.items()
        }
        return replace(batch, numbers=scaled)

    def transform(self, rows: DataFrame) -> DataFrame:
        limit = f"double('{self.clip or inf}')"
        scaled = {
            n: f"(`{n}` - {mean!r}D) * {self.factors[n]!r}D" for n, mean in self.means.items()
        }
        clipped = {n: f"greatest(-{limit}, least({limit}, {sql}))" for n, sql in scaled.items()}
        return with_expressions(rows, clipped)


class Scale(Step):
    slot = "scale"
    needs_dense = True

    clip: float | None = Field(5, gt=0)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        means, factors = {}, {}
        if names:
            sample = packed(in_one_task(rows.selectExpr(*all_quoted(names), SAMPLED)), names)
            scaler = StandardScaler(inputCol=VECTOR, outputCol="_scaled").fit(sample)
            for name, mean, spread in zip(
                names, scaler.mean.toArray(), scaler.std.toArray(), strict=True
            ):
                means[name], factors[name] = mean, 1 / spread if spread else 0.0
        kernel = Scales(means=means, factors=factors, clip=self.clip)
        return FittedStage(kernel, kernel.transform)
