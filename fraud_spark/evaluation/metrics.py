"""The measures of a whole ranking."""

from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.counts import BAD, GOOD
from fraud_spark.evaluation.intervals import intervals
from fraud_spark.evaluation.summary import TOP_DEPTHS, Summary

_RANKING = (
    "roc_auc",
    "average_precision",
    "ks",
    "gini",
    *(f"{measure}_top_{name}" for name in TOP_DEPTHS for measure in ("lift", "capture")),
)


@dataclass(frozen=True)
class Metric:
    """An exact value and its 95% interval if it has one, or None with the reason in `note`."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None


def metrics(summary: Summary, seed: int) -> dict[str, Metric]:
    good, bad = summary.total[[GOOD, BAD]].tolist()
    counts = {"rows": Metric(good + bad), "events": Metric(bad)}
    if good and bad:
        ranking = _ranking(summary, seed)
    else:
        note = f"needs both classes, and every row is {'good' if good else 'bad'}"
        ranking = dict.fromkeys(_RANKING, Metric(None, note=note))
    return ranking | _losses(summary, good + bad) | counts


def _ranking(summary: Summary, seed: int) -> dict[str, Metric]:
    running, (good, bad) = summary.points.sums, summary.total[[GOOD, BAD]]
    exact = {
        "roc_auc": min(1.0, summary.ordered_pairs / good / bad),
        "average_precision": min(1.0, summary.precision / bad),
        "ks": np.max(running[BAD] / bad - running[GOOD] / good),
    }
    for (name, depth), caught in zip(TOP_DEPTHS.items(), summary.tops.sums[BAD], strict=True):
        exact |= {f"lift_top_{name}": caught / bad / depth, f"capture_top_{name}": caught / bad}
    found = {
        name: (float(exact[name]), low, high)
        for name, (low, high) in intervals(running, exact, seed).items()
    }
    auc, low, high = found["roc_auc"]
    found["gini"] = 2 * auc - 1, 2 * low - 1, 2 * high - 1
    return {name: Metric(*found[name]) for name in _RANKING}


def _losses(summary: Summary, rows: float) -> dict[str, Metric]:
    highest, lowest = summary.points.score[[0, -1]]
    if lowest < 0 or highest > 1:
        note = f"needs probabilities, and the scores run from {lowest:g} to {highest:g}"
        return dict.fromkeys(("log_loss", "brier"), Metric(None, note=note))
    return {
        "log_loss": Metric(float(summary.log_loss / rows)),
        "brier": Metric(float(summary.squared_error / rows)),
    }
