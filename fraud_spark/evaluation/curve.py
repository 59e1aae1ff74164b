"""A bounded set of thresholds, each with the exact counts at or above it."""

from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.counts import BAD, GOOD, Floats

RESOLUTION = 500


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


def best_f1_threshold(curve: Curve) -> float:
    """The score at or above which alerts have the best F1; the highest, if several are as good."""
    return float(curve.threshold[np.argmax(curve.events / (curve.rows + curve.events[-1]))])


def landmarks(running: Floats, total: Floats, resolution: int = RESOLUTION) -> np.ndarray:
    """Which of these running sums to keep: about four times `resolution` at most.

    Choosing in each stretch of a ranking, and again among those chosen, equals choosing once.
    """
    good, bad = running[GOOD], running[BAD]
    rows, all_rows = good + bad, total[GOOD] + total[BAD]
    # The marks sit between round shares, where rounding in a sum of weights cannot move a choice.
    even = (np.arange(resolution) + np.sqrt(0.5)) / resolution
    depths = np.concatenate([even * all_rows, np.maximum(all_rows, 2) ** (even - 1) * all_rows])
    at_events = np.searchsorted(bad, even * total[BAD])
    best_f1 = np.argmax(bad / (rows + total[BAD]))
    best_ks = np.argmax(bad * total[GOOD] - good * total[BAD])
    chosen = [np.searchsorted(rows, depths), at_events, at_events - 1, [0, best_f1, best_ks]]
    return np.unique(np.concatenate([*chosen, [len(rows) - 1]]).clip(0, len(rows) - 1))
