"""What the alert threshold does, and what other thresholds would."""

import numpy as np

from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.thresholds.policy import describe_target
from fraud_spark.report.html import charts
from fraud_spark.report.html.comparison import metric_table
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import labels, metric_cells, number, share, value
from fraud_spark.report.html.page import Block, Cell, Chart, Rows, Table

_MAIN = (
    *("alerts", "alert_rate", "precision", "recall"),
    *("f1", "mcc", "false_positive_rate", "accuracy"),
)
_REST = (
    *("misclassification_rate", "f0_5", "f2", "true_negative_rate"),
    *("false_negative_rate", "false_discovery_rate", "false_omission_rate"),
    "negative_predictive_value",
)
_MONEY = ("amount_caught", "amount_missed", "review_spend", "total_cost", "net_saving")
_BY_CUTOFF = ("precision", "recall", "f1", "accuracy")
_CUTOFF = charts.axis("Cut-off", domain=[0, 1])


def alerts_section(report: ReportData) -> list[Block]:
    has_money = report.shown.curve.event_amount[-1] > 0
    return [
        f"A row is an alert when its score is {report.champion.threshold:.4g} or more. Validation "
        f"rows chose that threshold, for {describe_target(report.config.alerts)}.",
        _confusion(report.part, report.shown),
        metric_table(report, "Money", _MONEY, _pricing(report)) if has_money else _workload(report),
        *([_cost(report), _workload(report)] if has_money else []),
        _by_cutoff(report),
        _f1_by_part(report),
        metric_table(report, "At the threshold", _MAIN),
        metric_table(report, "More metrics at the threshold", _REST),
        _cutoff_table(report.part, report.shown),
    ]


def _confusion(part: str, shown: Evaluation) -> Table:
    def row(name: str, *cells: str) -> list[str | Cell]:
        counts = [value(shown.metrics, cell) for cell in cells]
        shares = [share(count / sum(counts)) if sum(counts) else "" for count in counts]
        return [name, *map(Cell, map(number, counts), shares), number(sum(counts))]

    rows = [
        row("Bad", "true_positives", "false_negatives"),
        row("Good", "false_positives", "true_negatives"),
    ]
    header, caption = ["", "Alert", "No alert", "All"], "With each cell's share of its class."
    return Table(f"Confusion matrix, {part} rows", header, rows, caption, wide=False)


def _pricing(report: ReportData) -> str:
    alerts = report.config.alerts
    if alerts.review_cost is None:
        return "The amount on bad rows. Set alerts.review_cost to price the reviews too."
    return (
        f"A review costs {alerts.review_cost:,g}, a missed bad row loses "
        f"{alerts.loss_share * 100:g}% of its amount, and a caught one nothing."
    )


def _against_alerts(report: ReportData, title: str, caption: str, series: dict, y: dict) -> Chart:
    curve, rate = report.shown.curve, value(report.shown.metrics, "alert_rate")
    kept, depth = charts.downsample(len(curve.rows)), curve.rows / curve.rows[-1]
    x = charts.axis("Share of rows alerted, log scale", ".4~%", type="log", nice=False)
    x["axis"]["values"] = [10.0**power for power in range(-6, 1)]
    layers = [charts.lines({name: (depth[kept], ys[kept]) for name, ys in series.items()}, x, y)]
    if rate:
        layers.append(charts.vline(rate, x))
        caption += " The dashed line is the alert threshold."
    return charts.chart(f"{title}, {report.part} rows", caption, *layers)


def _cost(report: ReportData) -> Chart:
    curve, alerts = report.shown.curve, report.config.alerts
    missed = alerts.loss_share * (curve.event_amount[-1] - curve.event_amount)
    unchecked = alerts.loss_share * curve.event_amount[-1]
    series, caption = {"Losses missed": missed}, f"With no alerts, {number(unchecked)} is lost."
    if alerts.review_cost is None:
        return _against_alerts(report, "Cost", caption, series, charts.axis("Losses missed", "~s"))
    spent = alerts.review_cost * curve.rows
    best = np.argmin(missed + spent)
    caption += (
        f" In hindsight the cost is lowest, at about {number(missed[best] + spent[best])}, with "
        f"{share(curve.rows[best] / curve.rows[-1])} of rows alerted."
        if missed[best] + spent[best] < unchecked
        else " No threshold costs less."
    )
    # Reviewing everything can cost so much that it would flatten the part that matters.
    top = 1.5 * max(unchecked, missed[0] + spent[0])
    series |= {"Reviews": spent, "Total": missed + spent}
    series = {name: np.where(costs <= top, costs, np.nan) for name, costs in series.items()}
    return _against_alerts(report, "Cost", caption, series, charts.axis("Cost", "~s"))


def _workload(report: ReportData) -> Chart:
    curve = report.shown.curve
    sums = {"Bad rows": curve.events, "Bad amount": curve.event_amount}
    series = {name: caught / caught[-1] for name, caught in sums.items() if caught[-1]}
    y = charts.axis("Share caught", ".1~%", domain=[0, 1])
    caption = "What a larger or smaller review team would catch."
    return _against_alerts(
        report, "Catch by workload", caption, series or {"Bad rows": curve.events}, y
    )


def _series(evaluation: Evaluation, name: str) -> tuple[list[float], list[float | None]]:
    return list(evaluation.cutoffs), [
        metrics[name].value for metrics in evaluation.cutoffs.values()
    ]


def _by_cutoff(report: ReportData) -> Chart:
    series = {
        label: _series(report.shown, name)
        for label, name in zip(labels(_BY_CUTOFF), _BY_CUTOFF, strict=True)
    }
    return charts.chart(
        f"Metrics by cut-off, {report.part} rows",
        "A higher cut-off trades recall for precision. Accuracy flatters when bad rows are few.",
        charts.vline(report.champion.threshold, _CUTOFF),
        charts.lines(series, _CUTOFF, charts.axis("Value", ".1~%", domain=[0, 1]), dots=True),
    )


def _f1_by_part(report: ReportData) -> Chart:
    series = {label: _series(evaluation, "f1") for label, evaluation in report.parts.items()}
    cutoff, peak = max(zip(*series[report.part], strict=True), key=lambda point: point[1] or 0)
    return charts.chart(
        "F1 by cut-off",
        f"On {report.part} rows F1 peaks at {number(peak, '.3f')}, at a cut-off of {cutoff:.2f}. "
        "The dashed line is the alert threshold.",
        charts.vline(report.champion.threshold, _CUTOFF),
        charts.lines(series, _CUTOFF, charts.axis("F1", ".3~f", domain=[0, 1]), dots=True),
    )


def _cutoff_table(part: str, shown: Evaluation) -> Table:
    rows: Rows = [
        [f"{cutoff:.2f}", *metric_cells(metrics, _MAIN)]
        for cutoff, metrics in shown.cutoffs.items()
    ]
    return Table(f"Cut-off table, {part} rows", ["Cut-off", *labels(_MAIN)], rows, folded=True)
