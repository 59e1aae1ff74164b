"""Counts by score: all that any metric needs to know about scored rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# What is summed for each score. The squared weights give the effective size of a weighted sample.
GOOD, BAD, GOOD_AMOUNT, BAD_AMOUNT, GOOD_SQUARES, BAD_SQUARES = range(SUMS := 6)


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    """Distinct scores, riskiest first, with a column of sums for each.

    `sums` stops after BAD when there are neither amounts nor weights, and after BAD_AMOUNT when
    there are no weights.
    """

    score: Floats
    sums: Floats

    def __getitem__(self, which: slice | np.ndarray) -> "ScoreCounts":
        return ScoreCounts(self.score[which], self.sums[:, which])


def count_by_score(
    score: Floats, label: np.ndarray, amount: Floats | None = None, weight: Floats | None = None
) -> ScoreCounts:
    """Tally rows. An amount that is missing, infinite or negative puts no money at stake."""
    classes = np.array([label == 0, label == 1], dtype=float)
    if amount is None and weight is None:
        return tally(score, classes)
    money = 0.0 if amount is None else np.where(np.isfinite(amount) & (amount > 0), amount, 0)
    if weight is None:
        return tally(score, np.vstack([classes, classes * money]))
    classes *= weight
    return tally(score, np.vstack([classes, classes * money, classes * weight]))


def tally(score: Floats, sums: Floats) -> ScoreCounts:
    """Sort by score, and add up the sums of equal scores."""
    order = np.argsort(score)[::-1]
    score, sums = score.take(order), sums.take(order, axis=1)
    is_new = np.concatenate([[True], score[1:] != score[:-1]])
    if is_new.all():
        return ScoreCounts(score, sums)
    firsts = np.flatnonzero(is_new)
    return ScoreCounts(score[firsts], np.add.reduceat(sums, firsts, axis=1))


def pad_sums(sums: Floats) -> Floats:
    """All six sums: no money where there were no amounts, and weights of 1 where none."""
    classes = sums[:GOOD_AMOUNT]
    amounts = sums[GOOD_AMOUNT:GOOD_SQUARES] if len(sums) > GOOD_AMOUNT else np.zeros_like(classes)
    squares = sums[GOOD_SQUARES:] if len(sums) == SUMS else classes
    return np.concatenate([classes, amounts, squares])
