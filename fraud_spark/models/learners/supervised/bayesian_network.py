"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997) on binned columns.

Each column depends on the class and on one other column. Those links are the tree that carries
the most information between columns, given the class.
"""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from fraud_spark.config.search import Range, Space
from fraud_spark.features.blocks import Block
from fraud_spark.inference.predictors.bayes import BayesianNetworkModel, Edges, bin_indices
from fraud_spark.models.learners.base import Learner, TrainingSet


class BayesianNetwork(Learner):
    space: ClassVar[Space] = {
        "bins": Range(low=3, high=20),
        "smoothing": Range(low=1, high=1000, log=True),
    }

    bins: int = Field(8, ge=2, le=32)
    max_columns: int = Field(40, ge=1, le=100)
    smoothing: float = Field(50, gt=0)
    """How many rows' worth of a column's own distribution each of its parent's bins starts with."""

    def fit(self, training: TrainingSet) -> BayesianNetworkModel:
        blocks, size = training.blocks.only(fitting=True), self.bins + 1
        sample = training.sample()
        edges = [self._edges(column, sample.label) for column in sample.matrix.T]
        marginal = blocks.summed(partial(_counts, edges, size))
        strongest = np.argsort(-_information(marginal.transpose(1, 0, 2)), kind="stable")
        columns = strongest[: self.max_columns].tolist()
        edges, marginal = [edges[column] for column in columns], marginal[:, columns]
        pairs = blocks.summed(partial(_pair_counts, columns, edges, size))
        sizes = marginal[:, 0].sum(axis=1)
        parents = _parents(np.tensordot(sizes, _information(pairs), 1))

        # A class falls back on its own column, and that on both classes, so an empty cell is
        # no evidence either way.
        both = (marginal.sum(axis=0) + 1 / size) / (sizes.sum() + 1)
        plain = (marginal + size * both) / (sizes[:, None, None] + size)
        given = pairs[:, parents, np.arange(len(columns))]
        given[:, 0] = 0  # The root has no parent.
        probability = given + self.smoothing * plain[:, :, None, :]
        probability /= probability.sum(axis=3, keepdims=True)
        return BayesianNetworkModel(
            prior=np.log(sizes[1] / sizes[0]),
            columns=columns,
            edges=edges,
            parents=parents,
            evidence=np.log(probability[1] / probability[0]).tolist(),
        )

    def _edges(self, values: np.ndarray, label: np.ndarray) -> list[float]:
        """Quantiles of both classes at equal weight: those of all rows would put a rare class
        into one bin."""
        present = ~np.isnan(values)
        distinct, inverse = np.unique(values[present], return_inverse=True)
        if len(distinct) <= self.bins:
            return distinct[:-1].tolist()
        classes = label[present].astype(int)
        mass = np.bincount(inverse, 1 / np.bincount(classes)[classes]).cumsum()
        cuts = np.searchsorted(mass, mass[-1] * np.arange(1, self.bins) / self.bins)
        return np.unique(distinct[cuts]).tolist()


def _counts(edges: Edges, size: int, block: Block) -> np.ndarray:
    """By class, column and bin."""
    cells = bin_indices(block.matrix, edges).T + size * block.label.astype(int)
    counts = np.array([np.bincount(column, block.weight, 2 * size) for column in cells])
    return counts.reshape(-1, 2, size).transpose(1, 0, 2)


def _pair_counts(columns: list[int], edges: Edges, size: int, block: Block) -> np.ndarray:
    """By class, two columns, and their two bins."""
    bins = bin_indices(block.matrix[:, columns], edges)
    one_hot = np.eye(size, dtype=np.float32)[bins].reshape(len(bins), -1)
    counts = [
        (one_hot[rows].T * block.weight[rows]) @ one_hot[rows]
        for rows in (block.label == 0, block.label == 1)
    ]
    shape = 2, len(columns), size, len(columns), size
    return np.array(counts, float).reshape(shape).transpose(0, 1, 3, 2, 4)


def _information(counts: np.ndarray) -> np.ndarray:
    """The mutual information between the last two axes."""
    joint = counts / counts.sum(axis=(-2, -1), keepdims=True)
    apart = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    ratio = np.divide(joint, apart, out=np.ones_like(joint), where=joint > 0)
    return (joint * np.log(ratio)).sum(axis=(-2, -1))


def _parents(information: np.ndarray) -> list[int]:
    """Along the heaviest spanning tree, away from column 0, which is its own parent."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    tree = minimum_spanning_tree(np.triu(information.max() + 1 - information, 1))
    return breadth_first_order(tree, 0, directed=False)[1].clip(0).tolist()
