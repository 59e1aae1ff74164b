"""Logistic regression in a few passes: Newton's method, started from a fit on a sample."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from math import log
from typing import ClassVar

import numpy as np
from pydantic import Field

from fraud_spark.config.search import Range, Space
from fraud_spark.features.blocks import Block, Blocks
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.models.learners.base import DenseLearner, TrainingSet
from fraud_spark.models.newton import Newton, loss_sums
from fraud_spark.runtime.cluster import this_task

DRIVER_ROWS = 200_000
DRIVER_CELLS = 10_000_000


class LogisticRegression(DenseLearner):
    """`C` and `l1_ratio` mean what they do in scikit-learn."""

    space: ClassVar[Space] = {
        "C": Range(low=0.001, high=100, log=True),
        "l1_ratio": Range(low=0, high=1),
    }

    C: float = Field(0.05, gt=0)
    l1_ratio: float = Field(0, ge=0, le=1)
    max_iter: int = Field(100, ge=1)
    tol: float = Field(1e-5, gt=0)

    def fit(self, training: TrainingSet) -> LinearModel:
        penalties = self.l1_ratio / self.C, (1 - self.l1_ratio) / self.C
        newton, blocks = Newton(*penalties, self.max_iter, self.tol), training.blocks.only(True)
        start = np.r_[log(training.rate / (1 - training.rate)), np.zeros(blocks.width)]
        limit = min(DRIVER_ROWS, DRIVER_CELLS // blocks.width)
        if training.size <= limit:
            best = newton.minimise(partial(loss_sums, blocks.collected()), start)
        else:
            blocks, shares = blocks.packed(), _class_shares(training, limit)
            # A sampled row stands for many, and must not be fitted as if it were that many.
            cautious = replace(newton, l2=newton.l2 + 1 / shares.min(), tol=1e-3)
            sample = _sample(blocks, shares, training.seed)
            start = cautious.minimise(partial(loss_sums, sample), start)
            best = newton.minimise(
                lambda at: blocks.summed(partial(loss_sums, coefficients=at)), start
            )
        return LinearModel(intercept=best[0], coefficients=best[1:].tolist())


def _class_shares(training: TrainingSet, limit: int) -> np.ndarray:
    """Of the good rows and of the bad. The rarer class may take half the sample."""
    sizes = np.array([training.size - training.bad, training.bad])
    return np.minimum(1, (limit - min(sizes.min(), limit / 2)) / sizes)


def _sample(blocks: Blocks, shares: np.ndarray, seed: int) -> Block:
    def draw(parts: Iterator[Block]) -> list[Block]:
        random, drawn = np.random.default_rng([seed, this_task()[0]]), []
        for block in parts:
            share = shares[block.label.astype(int)]
            kept = random.random(len(share)) < share
            drawn.append(Block(block.matrix[kept], block.label[kept], (block.weight / share)[kept]))
        return drawn

    return Block.joined([*chain.from_iterable(blocks.each_task(draw))], blocks.width)
