"""Fisher's linear discriminant, from one distributed pass."""

from dataclasses import dataclass

import numpy as np

from fraud_spark.features.blocks import Block, Blocks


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
    rows = (
        np.column_stack([np.ones(len(block.label)), block.matrix]) * np.sqrt(block.weight)[:, None]
    )
    return np.array([own.T @ own for own in (rows[block.label == c] for c in (0, 1))])
