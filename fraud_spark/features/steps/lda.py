"""Reduces all the features to the one direction that parts the classes best."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field
from pyspark.sql import DataFrame

from fraud_spark.features.blocks import Blocks
from fraud_spark.features.columns import Batch, mixed
from fraud_spark.features.discriminant import Discriminant
from fraud_spark.features.in_tasks import applied
from fraud_spark.features.steps.base import FittedStage, Kernel, Step


class Direction(Kernel):
    kind: Literal["lda"] = "lda"
    direction: list[float]

    def apply(self, batch: Batch) -> Batch:
        return mixed(
            batch.size, "lda", batch.matrix(np.float64) @ np.array(self.direction)[:, None]
        )


class Lda(Step):
    slot = "lda"
    needs_dense = uses_labels = True

    shrinkage: float = Field(1e-4, ge=0, le=1)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        direction = Discriminant.of(Blocks.of(rows), self.shrinkage).direction
        kernel = Direction(direction=(direction / (np.linalg.norm(direction) or 1)).tolist())
        return FittedStage(kernel, partial(applied, apply=kernel.apply))
