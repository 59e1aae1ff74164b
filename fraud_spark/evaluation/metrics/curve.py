"""A bounded set of thresholds, each with the exact counts at or above it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.metrics.counts import BAD, GOOD, Floats, ScoreCounts, pad_sums

RESOLUTION = 500
CUTOFFS = np.arange(21) / 20
LOW_FALSE_RATE = 0.01


@dataclass(frozen=True, eq=False)
class Curve:
    """Scores that occur, riskiest first, and the sums over the rows at or above each.

    The last point covers every row. The thresholds with the best F1 and the largest KS are there.
    """

    threshold: Floats
    rows: Floats
    events: Floats
    amount: Floats
    event_amount: Floats


@dataclass(frozen=True)
class OperatingPoints:
    """The points of a ranking at which a metric will be read, and must be exact."""

    k: int = 100
    thresholds: tuple[float, ...] = ()
    merit: Callable[[Floats, Floats], Floats] | None = None
    """Rates each threshold by its running sums and the total. The best one is kept."""

    def select(self, running: ScoreCounts, total: Floats) -> ScoreCounts:
        """The thinned curve, and the scores on both sides of each operating point."""
        good, bad = running.sums[GOOD], running.sums[BAD]
        past = [
            *np.searchsorted(-running.score, -np.append(CUTOFFS, self.thresholds), side="right"),
            np.searchsorted(good + bad, self.k),
            np.searchsorted(good, LOW_FALSE_RATE * total[GOOD], side="right"),
        ]
        if self.merit:
            past.append(np.argmax(self.merit(pad_sums(running.sums), pad_sums(total))))
        sides = np.add.outer(past, [-1, 0]).clip(0, len(good) - 1)
        points = running[np.union1d(sides, thin_curve(running.sums, total))]
        return ScoreCounts(points.score, pad_sums(points.sums))


DEFAULT_POINTS = OperatingPoints()


def thin_curve(running: Floats, total: Floats, resolution: int = RESOLUTION) -> np.ndarray:
    """Which of these running sums to keep: about four times `resolution` at most.

    Choosing in each range of a ranking, and again among those chosen, equals choosing once.
    """
    good, bad = running[GOOD], running[BAD]
    rows, all_rows = good + bad, total[GOOD] + total[BAD]
    # The marks sit between round shares, where rounding in a sum of weights cannot move a choice.
    even = (np.arange(resolution) + np.sqrt(0.5)) / resolution
    depths = np.concatenate([even * all_rows, np.maximum(all_rows, 2) ** (even - 1) * all_rows])
    at_events = np.searchsorted(bad, even * total[BAD])
    best_f1 = np.argmax(bad / (rows + total[BAD]))
    best_ks = np.argmax(bad * total[GOOD] - good * total[BAD])
    # With the score before it, the size of a tie of a hundredth of the rows is exact.
    before_ties = np.searchsorted(rows, even[:: max(1, resolution // 100)] * all_rows) - 1
    chosen = [
        np.searchsorted(rows, depths),
        before_ties,
        at_events,
        at_events - 1,
        [0, best_f1, best_ks],
    ]
    return np.unique(np.concatenate([*chosen, [len(rows) - 1]]).clip(0, len(rows) - 1))
