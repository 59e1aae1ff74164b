"""Fitted encoders of categories."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from fraud_spark.inference.transforms.base import FittedTransform
from fraud_spark.inference.transforms.batch import FeatureBatch


class OneHotEncoderModel(FittedTransform):
    kind: Literal["one_hot"] = "one_hot"
    levels: dict[str, list[str]]

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        blocks = [
            batch.positions(name, pa.array(levels))[:, None] == np.arange(len(levels) + 1)
            for name, levels in self.levels.items()
        ]
        sources = [name for name, levels in self.levels.items() for _ in range(len(levels) + 1)]
        vector = np.hstack(blocks) if blocks else None
        return replace(batch, categories={}, vector=vector, vector_sources=sources)


class TargetEncoderModel(FittedTransform):
    kind: Literal["target_encode"] = "target_encode"
    prior: float
    rates: dict[str, dict[str, float]]

    @cached_property
    def _tables(self) -> dict[str, tuple[pa.Array, np.ndarray]]:
        return {
            name: (pa.array(list(rates), pa.string()), np.array([*rates.values(), self.prior]))
            for name, rates in self.rates.items()
        }

    def apply(self, batch: FeatureBatch) -> FeatureBatch:
        encoded = {
            f"{name}__rate": rates[batch.positions(name, levels)]
            for name, (levels, rates) in self._tables.items()
        }
        return replace(batch, numbers=batch.numbers | encoded, categories={})
