"""Fitted scaling and clipping of numbers."""

from dataclasses import replace
from math import inf
from typing import Literal

import numpy as np

from fraud_spark.inference.transforms.base import FittedTransform
from fraud_spark.inference.transforms.batch import FeatureBatch


class ClipperModel(FittedTransform):
    kind: Literal["clip"] = "clip"
    limits: dict[str, tuple[float, float]]

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        clipped = {n: batch.numbers[n].astype(float).clip(*ends) for n, ends in self.limits.items()}
        return replace(batch, numbers=batch.numbers | clipped)


class ScalerModel(FittedTransform):
    kind: Literal["scale"] = "scale"
    means: dict[str, float]
    factors: dict[str, float]
    clip: float | None

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        limit = self.clip or inf
        scaled = {
            name: np.clip((values - self.means[name]) * self.factors[name], -limit, limit)
            for name, values in batch.numbers.items()
        }
        return replace(batch, numbers=scaled)
