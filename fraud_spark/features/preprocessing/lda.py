"""Fisher's linear discriminant, from one distributed pass, and the step that reduces to it."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from pyspark.sql import DataFrame

from fraud_spark.features.blocks import Block, Blocks
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.inference.transforms.reduction import LdaModel


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`matrix @ direction + offset` is the log-odds, if both classes share one normal spread."""

    direction: np.ndarray
    offset: float

    @classmethod
    def of(cls, blocks: Blocks, shrinkage: float) -> "Discriminant":
        """Shrinking towards equal, independent columns makes one-hot columns invertible."""
        sums = blocks.summed(_products)
        sizes = sums[:, 0, 0]
        means = sums[:, 0, 1:] / sizes[:, None]
        within = (sums[:, 1:, 1:].sum(axis=0) - (means.T * sizes) @ means) / sizes.sum()
        even = np.eye(blocks.width) * np.trace(within) / blocks.width
        spread = (1 - shrinkage) * within + shrinkage * even
        direction = np.linalg.lstsq(spread, means[1] - means[0], rcond=None)[0]
        return cls(direction, float(np.log(sizes[1] / sizes[0]) - means.mean(axis=0) @ direction))


def _products(block: Block) -> np.ndarray:
    """For each class, the weighted products of every pair among 1 and the columns."""
    rows = np.column_stack([np.ones(len(block.label)), block.matrix])
    rows *= np.sqrt(block.weight)[:, None]
    return np.array([part.T @ part for part in (rows[block.label == c] for c in (0, 1))])


class Lda(Step):
    slot = "lda"
    needs_dense = uses_labels = True

    shrinkage: float = Field(1e-4, ge=0, le=1)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        direction = Discriminant.of(Blocks.of(rows), self.shrinkage).direction
        unit = direction / (np.linalg.norm(direction) or 1)
        return FittedStage(LdaModel(direction=unit.tolist()))
