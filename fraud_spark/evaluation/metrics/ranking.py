"""The metrics of a whole ranking."""

from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.metrics.counts import BAD, GOOD, Floats
from fraud_spark.evaluation.metrics.curve import LOW_FALSE_RATE
from fraud_spark.evaluation.metrics.intervals import Bootstrap
from fraud_spark.evaluation.metrics.summary import TOP_DEPTHS, RankingSummary

_RANKING = (
    "roc_auc",
    "average_precision",
    "ks",
    "gini",
    "recall_at_1pct_fpr",
    *(f"{metric}_top_{name}" for name in TOP_DEPTHS for metric in ("lift", "capture")),
)
LOSSES = ("log_loss", "mean_score", "brier", "average_squared_error", "root_average_squared_error")


@dataclass(frozen=True)
class Metric:
    """An exact value and its 95% interval if it has one, or None with the reason in `note`."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None


def metrics(summary: RankingSummary, bootstrap: Bootstrap | None, k: int) -> dict[str, Metric]:
    """There is no bootstrap where a class is absent."""
    good, bad = summary.total[[GOOD, BAD]].tolist()
    counts = {"rows": Metric(good + bad), "events": Metric(bad)}
    if bootstrap:
        ranking = _ranking(summary, bootstrap)
    else:
        note = f"needs both classes, and every row is {'good' if good else 'bad'}"
        ranking = dict.fromkeys(_RANKING, Metric(None, note=note))
    return ranking | _losses(summary, good + bad) | _at_k(summary, k) | counts


def _ranking(summary: RankingSummary, bootstrap: Bootstrap) -> dict[str, Metric]:
    running, (good, bad) = summary.points.sums, summary.total[[GOOD, BAD]]
    exact = {
        "roc_auc": min(1.0, summary.ordered_pairs / good / bad),
        "average_precision": min(1.0, summary.precision / bad),
        "ks": np.max(running[BAD] / bad - running[GOOD] / good),
        "recall_at_1pct_fpr": _events_by(LOW_FALSE_RATE * good, running[GOOD], running[BAD]) / bad,
    }
    for (name, depth), caught in zip(TOP_DEPTHS.items(), summary.tops.sums[BAD], strict=True):
        exact |= {f"lift_top_{name}": caught / bad / depth, f"capture_top_{name}": caught / bad}
    estimates = {
        name: (float(exact[name]), low, high)
        for name, (low, high) in bootstrap.intervals(exact).items()
    }
    auc, low, high = estimates["roc_auc"]
    estimates["gini"] = 2 * auc - 1, 2 * low - 1, 2 * high - 1
    return {name: Metric(*estimates[name]) for name in _RANKING}


def _at_k(summary: RankingSummary, k: int) -> dict[str, Metric]:
    good, bad = summary.points.sums[[GOOD, BAD]]
    if good[-1] + bad[-1] < k:
        return {"precision_at_k": Metric(None, note=f"needs at least k = {k:,} rows")}
    return {"precision_at_k": Metric(_events_by(k, good + bad, bad) / k, note=f"k = {k}")}


def _events_by(limit: float, passed: Floats, events: Floats) -> float:
    """The events that are reached before `passed` exceeds the limit, a tie counting pro rata."""
    return float(np.interp(limit, np.append(0, passed), np.append(0, events)))


def _losses(summary: RankingSummary, rows: float) -> dict[str, Metric]:
    highest, lowest = summary.points.score[[0, -1]]
    if lowest < 0 or highest > 1:
        note = f"needs probabilities, and the scores run from {lowest:g} to {highest:g}"
        return dict.fromkeys(LOSSES, Metric(None, note=note))
    sums = np.array([summary.log_loss, summary.bin_scores.sum(), summary.squared_error])
    log_loss, mean_score, brier = (sums / rows).tolist()
    values = log_loss, mean_score, brier, brier, brier**0.5
    return dict(zip(LOSSES, map(Metric, values), strict=True))


def as_loss(metric: str, value: float) -> float:
    """Of a metric that can choose a model, so that lower is better."""
    return value if metric == "log_loss" else -value
