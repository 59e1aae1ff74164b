"""What the alert threshold does, and what other thresholds would."""

import numpy as np

from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.thresholds.policy import aim
from fraud_spark.report.html import charts
from fraud_spark.report.html.facts import ReportData
from fraud_spark.report.html.page import Block, Chart, Figure, Rows, Table
from fraud_spark.report.html.standings import measure_table
from fraud_spark.report.html.words import PARTS, figures, labels, number, share, value

_MAIN = (
    "alerts",
    "alert_rate",
    "precision",
    "recall",
    "f1",
    "mcc",
    "false_positive_rate",
    "accuracy",
)
_REST = (
    *("misclassification_rate", "f0_5", "f2", "true_negative_rate"),
    *("false_negative_rate", "false_discovery_rate", "false_omission_rate"),
    "negative_predictive_value",
)
_MONEY = ("amount_caught", "amount_missed", "review_spend", "total_cost", "net_saving")
_BY_CUTOFF = ("precision", "recall", "f1", "accuracy")
_CUTOFF = charts.axis("Cut-off", domain=[0, 1])


def alerting(facts: ReportData) -> list[Block]:
    has_money = facts.shown.curve.event_amount[-1] > 0
    return [
        f"A row is an alert when its score is {facts.champion.threshold:.4g} or more. Validation "
        f"rows chose that threshold, for {aim(facts.config.alerts)}.",
        _confusion(facts.part, facts.shown),
        measure_table(facts, "Money", _MONEY, _pricing(facts)) if has_money else _workload(facts),
        *([_cost(facts), _workload(facts)] if has_money else []),
        _by_cutoff(facts),
        _f1_by_part(facts),
        measure_table(facts, "At the threshold", _MAIN),
        measure_table(facts, "More measures at the threshold", _REST),
        _cutoff_table(facts.part, facts.shown),
    ]


def _confusion(part: str, shown: Evaluation) -> Table:
    def row(name: str, *cells: str) -> list[str | Figure]:
        counts = [value(shown.metrics, cell) for cell in cells]
        shares = [share(count / sum(counts)) if sum(counts) else "" for count in counts]
        return [name, *map(Figure, map(number, counts), shares), number(sum(counts))]

    rows = [
        row("Bad", "true_positives", "false_negatives"),
        row("Good", "false_positives", "true_negatives"),
    ]
    header, reading = ["", "Alert", "No alert", "All"], "With each cell's share of its class."
    return Table(f"Confusion matrix, {part} rows", header, rows, reading, wide=False)


def _pricing(facts: ReportData) -> str:
    alerts = facts.config.alerts
    if alerts.review_cost is None:
        return "The amount on bad rows. Set alerts.review_cost to price the reviews too."
    return (
        f"A review costs {alerts.review_cost:,g}, a missed bad row loses "
        f"{alerts.loss_share * 100:g}% of its amount, and a caught one nothing."
    )


def _against_alerts(facts: ReportData, title: str, reading: str, series: dict, y: dict) -> Chart:
    curve, rate = facts.shown.curve, value(facts.shown.metrics, "alert_rate")
    kept, depth = charts.thinned(len(curve.rows)), curve.rows / curve.rows[-1]
    x = charts.axis("Share of rows alerted, log scale", ".4~%", type="log", nice=False)
    x["axis"]["values"] = [10.0**power for power in range(-6, 1)]
    layers = [charts.lines({name: (depth[kept], ys[kept]) for name, ys in series.items()}, x, y)]
    if rate:
        layers.append(charts.upright(rate, x))
        reading += " The dashed line is the alert threshold."
    return charts.chart(f"{title}, {facts.part} rows", reading, *layers)


def _cost(facts: ReportData) -> Chart:
    curve, alerts = facts.shown.curve, facts.config.alerts
    missed = alerts.loss_share * (curve.event_amount[-1] - curve.event_amount)
    unchecked = alerts.loss_share * curve.event_amount[-1]
    series, reading = {"Losses missed": missed}, f"With no alerts, {number(unchecked)} is lost."
    if alerts.review_cost is None:
        return _against_alerts(facts, "Cost", reading, series, charts.axis("Losses missed", "~s"))
    spent = alerts.review_cost * curve.rows
    best = np.argmin(missed + spent)
    reading += (
        f" In hindsight the cost is lowest, at about {number(missed[best] + spent[best])}, with "
        f"{share(curve.rows[best] / curve.rows[-1])} of rows alerted."
        if missed[best] + spent[best] < unchecked
        else " No threshold costs less."
    )
    # Reviewing everything can cost so much that it would flatten the part that matters.
    top = 1.5 * max(unchecked, missed[0] + spent[0])
    series |= {"Reviews": spent, "Total": missed + spent}
    series = {name: np.where(costs <= top, costs, np.nan) for name, costs in series.items()}
    return _against_alerts(facts, "Cost", reading, series, charts.axis("Cost", "~s"))


def _workload(facts: ReportData) -> Chart:
    curve = facts.shown.curve
    sums = {"Bad rows": curve.events, "Bad amount": curve.event_amount}
    series = {name: caught / caught[-1] for name, caught in sums.items() if caught[-1]}
    y = charts.axis("Share caught", ".1~%", domain=[0, 1])
    reading = "What a larger or smaller review team would catch."
    return _against_alerts(
        facts, "Catch by workload", reading, series or {"Bad rows": curve.events}, y
    )


def _series(one: Evaluation, name: str) -> tuple[list[float], list[float | None]]:
    return list(one.cutoffs), [metrics[name].value for metrics in one.cutoffs.values()]


def _by_cutoff(facts: ReportData) -> Chart:
    series = {
        label: _series(facts.shown, name)
        for label, name in zip(labels(_BY_CUTOFF), _BY_CUTOFF, strict=True)
    }
    return charts.chart(
        f"Measures by cut-off, {facts.part} rows",
        "A higher cut-off trades recall for precision. Accuracy flatters when bad rows are few.",
        charts.upright(facts.champion.threshold, _CUTOFF),
        charts.lines(series, _CUTOFF, charts.axis("Value", ".1~%", domain=[0, 1]), dots=True),
    )


def _f1_by_part(facts: ReportData) -> Chart:
    parts = facts.champion.evaluations
    series = {label: _series(parts[part], "f1") for part, label in PARTS.items() if part in parts}
    cutoff, peak = max(zip(*series[facts.part], strict=True), key=lambda point: point[1] or 0)
    return charts.chart(
        "F1 by cut-off",
        f"On {facts.part} rows F1 peaks at {number(peak, '.3f')}, at a cut-off of {cutoff:.2f}. "
        "The dashed line is the alert threshold.",
        charts.upright(facts.champion.threshold, _CUTOFF),
        charts.lines(series, _CUTOFF, charts.axis("F1", ".3~f", domain=[0, 1]), dots=True),
    )


def _cutoff_table(part: str, shown: Evaluation) -> Table:
    rows: Rows = [
        [f"{cutoff:.2f}", *figures(found, _MAIN)] for cutoff, found in shown.cutoffs.items()
    ]
    return Table(f"Cut-off table, {part} rows", ["Cut-off", *labels(_MAIN)], rows, folded=True)
