"""Numbers and metrics as a reader meets them."""

from collections.abc import Mapping, Sequence
from math import floor, log10

from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.report.html.page import Cell, Tiles

NONE = "n/a"
METRICS = {
    "rows": ("Rows", "count"),
    "events": ("Bad rows", "count"),
    "roc_auc": ("ROC AUC", ".3f"),
    "gini": ("Gini", ".3f"),
    "average_precision": ("Average precision", ".3f"),
    "ks": ("KS", ".3f"),
    "log_loss": ("Log loss", "#.3g"),
    "brier": ("Average squared error (Brier)", "#.3g"),
    "root_average_squared_error": ("Root average squared error", "#.3g"),
    "recall_at_1pct_fpr": ("Recall at 1% false positives", "share"),
    "precision_at_k": ("Precision at k", "share"),
    "card_precision_at_k": ("Card precision at k, by day", "share"),
    "lift_top_0_1pct": ("Lift in the top 0.1%", ",.1f"),
    "lift_top_0_5pct": ("Lift in the top 0.5%", ",.1f"),
    "lift_top_1pct": ("Lift in the top 1%", ",.1f"),
    "capture_top_0_1pct": ("Captured in the top 0.1%", "share"),
    "capture_top_0_5pct": ("Captured in the top 0.5%", "share"),
    "capture_top_1pct": ("Captured in the top 1%", "share"),
    "mean_score": ("Mean score", "share"),
    "alerts": ("Alerts", "count"),
    "alert_rate": ("Alert rate", "share"),
    "reviewed": ("Reviewed", "count"),
    "hits": ("Called fraud", "count"),
    "hit_rate": ("Hit rate", "share"),
    "precision": ("Alert precision", "share"),
    "recall": ("Alert recall", "share"),
    "f0_5": ("F0.5", ".3f"),
    "f1": ("F1", ".3f"),
    "f2": ("F2", ".3f"),
    "mcc": ("Matthews correlation", ".3f"),
    "accuracy": ("Accuracy", "share"),
    "misclassification_rate": ("Misclassification rate", "share"),
    "false_positive_rate": ("False positive rate", "share"),
    "true_negative_rate": ("True negative rate", "share"),
    "false_negative_rate": ("False negative rate", "share"),
    "false_discovery_rate": ("False discovery rate", "share"),
    "negative_predictive_value": ("Negative predictive value", "share"),
    "false_omission_rate": ("False omission rate", "share"),
    "amount_caught": ("Amount caught", "count"),
    "amount_missed": ("Amount missed", "count"),
    "review_spend": ("Spent on reviews", "count"),
    "total_cost": ("Total cost", "count"),
    "net_saving": ("Saved against no alerts", "count"),
}


def share(value: float | None) -> str:
    """With enough decimals that a rare event never reads as 0%, nor its absence as 100%."""
    if value is None:
        return NONE
    room = min(value, 1 - value)
    decimals = max(1, min(5, -1 - floor(log10(room)))) if room > 1e-9 else 0
    return f"{value:.{decimals}%}"


def number(value: float | None, form: str = "count") -> str:
    if value is None or form == "share":
        return share(value)
    return format(value, ",.0f" if form == "count" else form)


def metric_cell(metric: Metric | None, form: str) -> Cell:
    if metric is None or metric.value is None:
        return Cell(NONE)
    ends = (
        "" if metric.low is None else f"{number(metric.low, form)} to {number(metric.high, form)}"
    )
    return Cell(number(metric.value, form), ends)


def metric_cells(metrics: Mapping[str, Metric], names: Sequence[str]) -> list[Cell]:
    return [metric_cell(metrics.get(name), METRICS[name][1]) for name in names]


def tiles(metrics: Mapping[str, Metric], names: Sequence[str]) -> Tiles:
    return Tiles(dict(zip(labels(names), metric_cells(metrics, names), strict=True)))


def labels(names: Sequence[str]) -> list[str]:
    return [METRICS[name][0] for name in names]


def as_text(metrics: Mapping[str, Metric], name: str) -> str:
    """A metric and its interval, for a sentence."""
    (cell,) = metric_cells(metrics, [name])
    return f"{cell.value} ({cell.aside})" if cell.aside else cell.value


def value(metrics: Mapping[str, Metric], name: str) -> float:
    """NaN where undefined, so that no comparison with it holds."""
    stored = metrics[name].value if name in metrics else None
    return float("nan") if stored is None else stored


def clearly_below(metric: Metric | None, other: Metric | None) -> bool:
    """Whether the two intervals exist and do not meet."""
    if metric is None or other is None or metric.high is None or other.low is None:
        return False
    return metric.high < other.low


def join_names(items: Sequence[str], limit: int = 3) -> str:
    named = [*items[:limit], *([f"{len(items) - limit} more"] if len(items) > limit else [])]
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
