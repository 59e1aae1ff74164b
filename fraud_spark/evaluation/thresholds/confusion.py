"""What happens when rows at or above a threshold are alerts: confusion, money and calibration."""

import numpy as np

from fraud_spark.config.alerts import AlertsConfig
from fraud_spark.evaluation.metrics.counts import (
    BAD,
    BAD_AMOUNT,
    BAD_SQUARES,
    GOOD,
    GOOD_AMOUNT,
    GOOD_SQUARES,
    Floats,
    ScoreCounts,
)
from fraud_spark.evaluation.metrics.curve import CUTOFFS
from fraud_spark.evaluation.metrics.intervals import REPLICATES, TAILS
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.summary import RankingSummary

_CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
_UNDEFINED = {
    **dict.fromkeys(("precision", "false_discovery_rate"), "there are no alerts"),
    **dict.fromkeys(("recall", "false_negative_rate"), "every row is good"),
    **dict.fromkeys(("false_positive_rate", "true_negative_rate"), "every row is bad"),
    **dict.fromkeys(("negative_predictive_value", "false_omission_rate"), "every row is an alert"),
    **dict.fromkeys(("f0_5", "f1", "f2"), "there are no alerts and every row is good"),
    "mcc": "needs both classes, and rows on both sides of the threshold",
}


def at_threshold(
    points: ScoreCounts, threshold: float, alerts: AlertsConfig, seed: int
) -> dict[str, Metric]:
    """Exact, provided that the threshold was among the operating points."""
    flagged, total = _flagged(points, np.array([threshold]))[:, 0], points.sums[:, -1]
    cells = _cells(flagged, total)
    metrics = _confusions(cells[:, None])[0]
    # One independent row is worth `unit` of weight. Half a row in each cell is Jeffreys' prior.
    weights, squares = total[[BAD, GOOD] * 2], total[[BAD_SQUARES, GOOD_SQUARES] * 2]
    unit = np.divide(squares, weights, out=np.ones(4), where=weights > 0)
    replicates = np.random.default_rng(seed).standard_gamma(cells / unit + 0.5, (REPLICATES, 4))
    rates = _rates(*(replicates * unit).T)
    for name, ends in zip(rates, np.quantile(list(rates.values()), TAILS, axis=1).T, strict=True):
        if (value := metrics[name].value) is not None:
            metrics[name] = Metric(value, float(min(ends[0], value)), float(max(ends[1], value)))
    return {"alert_threshold": Metric(threshold)} | metrics | _money(flagged, total, alerts)


def at_cutoffs(summary: RankingSummary) -> dict[float, dict[str, Metric]]:
    """The confusion at each cut-off, and the calibration of the scores from it up to the next."""
    highest, lowest = summary.points.score[[0, -1]]
    if lowest < 0 or highest > 1:
        return {}
    flagged = _flagged(summary.points, CUTOFFS)
    good, bad = -np.diff(flagged[[GOOD, BAD]], append=0)
    bins = map(_calibration, (good + bad).tolist(), bad.tolist(), summary.bin_scores.tolist())
    confusions = _confusions(_cells(flagged, summary.total[:, None]))
    return {
        cutoff: confusion | calibration
        for cutoff, confusion, calibration in zip(CUTOFFS.tolist(), confusions, bins, strict=True)
    }


def _flagged(points: ScoreCounts, thresholds: Floats) -> Floats:
    reached = np.searchsorted(-points.score, -thresholds, side="right")
    return np.where(reached > 0, points.sums[:, reached - 1], 0)


def _cells(flagged: Floats, total: Floats) -> Floats:
    passed = (total - flagged).clip(0)
    return np.array([flagged[BAD], flagged[GOOD], passed[BAD], passed[GOOD]])


def _confusions(cells: Floats) -> list[dict[str, Metric]]:
    columns = {"alerts": cells[0] + cells[1], **dict(zip(_CELLS, cells, strict=True))}
    columns |= _rates(*cells)
    return [
        {
            name: Metric(None, note=_UNDEFINED[name]) if np.isnan(value) else Metric(value)
            for name, value in zip(columns, values, strict=True)
        }
        for values in np.transpose(list(columns.values())).tolist()
    ]


def _rates(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> dict[str, Floats]:
    rows = tp + fp + fn + tn
    with np.errstate(invalid="ignore"):
        return {
            "alert_rate": (tp + fp) / rows,
            "precision": tp / (tp + fp),
            "recall": tp / (tp + fn),
            "f0_5": 1.25 * tp / (1.25 * tp + 0.25 * fn + fp),
            "f1": 2 * tp / (2 * tp + fn + fp),
            "f2": 5 * tp / (5 * tp + 4 * fn + fp),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
            "accuracy": (tp + tn) / rows,
            "misclassification_rate": (fp + fn) / rows,
            "false_positive_rate": fp / (fp + tn),
            "true_negative_rate": tn / (fp + tn),
            "false_negative_rate": fn / (tp + fn),
            "false_discovery_rate": fp / (tp + fp),
            "negative_predictive_value": tn / (tn + fn),
            "false_omission_rate": fn / (tn + fn),
        }


def _calibration(rows: float, events: float, scores: float) -> dict[str, Metric]:
    empty = Metric(None, note="no score is in this bin")
    return {
        "bin_rows": Metric(rows),
        "bin_mean_score": Metric(scores / rows) if rows > 0 else empty,
        "bin_event_rate": Metric(events / rows) if rows > 0 else empty,
    }


def _money(flagged: Floats, total: Floats, alerts: AlertsConfig) -> dict[str, Metric]:
    caught, missed = float(flagged[BAD_AMOUNT]), float(total[BAD_AMOUNT] - flagged[BAD_AMOUNT])
    spent = (alerts.review_cost or 0) * float(flagged[GOOD] + flagged[BAD])
    no_amount = None if total[GOOD_AMOUNT] + total[BAD_AMOUNT] else "no row has a positive amount"
    no_price = "needs alerts.review_cost" if alerts.review_cost is None else None
    amounts = {
        "amount_caught": (caught, no_amount),
        "amount_missed": (missed, no_amount),
        "review_spend": (spent, no_price),
        "total_cost": (spent + alerts.loss_share * missed, no_amount or no_price),
        "net_saving": (alerts.loss_share * caught - spent, no_amount or no_price),
    }
    return {
        name: Metric(None, note=reason) if reason else Metric(value)
        for name, (value, reason) in amounts.items()
    }
