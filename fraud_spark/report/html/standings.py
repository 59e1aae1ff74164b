"""Models side by side, and the champion by period and by segment."""

from collections.abc import Mapping, Sequence

from fraud_spark.evaluation.comparison.compare import BY_FOLD
from fraud_spark.evaluation.comparison.paired import COMPARED
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.report.html import charts
from fraud_spark.report.html.facts import ReportData
from fraud_spark.report.html.page import Block, Figure, Rows, Table
from fraud_spark.report.html.words import (
    MEASURES,
    NONE,
    PARTS,
    figure,
    figures,
    labels,
    number,
    share,
    value,
)

Measured = Mapping[str, Mapping[str, Metric]]
"""Metrics by the name of a period or a segment."""
_COMPARED = ("roc_auc", "average_precision", "ks", "log_loss", "capture_top_1pct", "f1")
_SIDE_BY_SIDE = 6
BY_SLICE = ("roc_auc", "average_precision", "lift_top_1pct", "alert_rate", "precision", "recall")


def leaderboard(facts: ReportData) -> list[Block]:
    rows: Rows = [
        [
            entry.name if part == "validation" else "",
            part,
            *figures(entry.evaluations[part].metrics, _COMPARED),
        ]
        for entry in facts.entries
        for part in ("validation", "test")
        if part in entry.evaluations
    ]
    reading = "Best first, by validation rows alone. F1 is at each model's own alert threshold."
    blocks: list[Block] = [
        Table("Leaderboard", ["Model", "Rows", *labels(_COMPARED)], rows, reading, text_columns=2)
    ]
    if len(facts.entries) > 1:
        blocks.append(_paired(facts))
    if facts.folds > 1:
        blocks.append(_by_fold(facts))
    return blocks


def slices(facts: ReportData) -> list[Block]:
    found = facts.champion.slices
    periods = {one.key["period"]: one.metrics for one in found if one.key["period"] != ALL}
    segments = {one.key["segment"]: one.metrics for one in found if one.key["segment"] != ALL}
    blocks: list[Block] = []
    if periods:
        whole = f"all {facts.part} rows"
        blocks += [
            over_time(periods, name, facts.shown.metrics[name].value, whole)
            for name in ("roc_auc", "average_precision")
        ]
        blocks.append(slice_table("Period", periods, f"{facts.part} rows", folded=True))
    if segments:
        blocks.append(slice_table("Segment", segments, f"{facts.part} rows"))
    return blocks


def over_time(periods: Measured, name: str, reference: float | None, whose: str) -> Block:
    label, form = MEASURES[name]
    x = period_axis()
    y = charts.axis(label, ".1~%" if form == "share" else ".3~f", zero=name != "roc_auc")
    found = [metrics.get(name, Metric(None)) for metrics in periods.values()]
    layers = [
        charts.band(periods, [m.low for m in found], [m.high for m in found], x, y, charts.BLUE),
        charts.lines({label: (periods, [m.value for m in found])}, x, y, dots=len(found) < 70),
    ]
    known = {
        period: m.value for period, m in zip(periods, found, strict=True) if m.value is not None
    }
    if not known:
        return f"{label} is undefined in every period."
    worst = min(known, key=known.__getitem__)
    reading = f"The lowest is {number(known[worst], form)}, for {worst}. The band is the interval."
    if reference is not None:
        layers.append(charts.level(reference, y))
        reading += f" The dashed line is {whose}, at {number(reference, form)}."
    return charts.chart(f"{label} by period", reading, *layers, height=250)


def period_axis() -> dict:
    return charts.names(
        labelAngle=0, labelOverlap=True, labelSeparation=14, labelPadding=9, ticks=False
    )


def slice_table(kind: str, measured: Measured, rows_of: str, folded: bool = False) -> Table:
    rows: Rows = [
        [
            name,
            *figures(metrics, ("rows", "events")),
            share(value(metrics, "events") / value(metrics, "rows")),
            *figures(metrics, ("mean_score", *BY_SLICE)),
        ]
        for name, metrics in measured.items()
    ]
    header = [kind, "Rows", "Bad rows", "Bad rate", *labels(("mean_score", *BY_SLICE))]
    reading = (
        f"Ranking is within each {kind.lower()}; the alert threshold is the same for all. "
        f"{NONE} marks a measure that needs a class or an alert that is absent."
    )
    return Table(f"{rows_of.capitalize()} by {kind.lower()}", header, rows, reading, folded=folded)


def measure_table(facts: ReportData, title: str, names: Sequence[str], reading: str = "") -> Table:
    """The champion's measures down, and the parts across."""
    parts = {
        label: facts.champion.evaluations[p]
        for p, label in PARTS.items()
        if p in facts.champion.evaluations
    }
    rows: Rows = [
        [MEASURES[name][0], *(figures(one.metrics, [name])[0] for one in parts.values())]
        for name in names
        if any(
            name in one.metrics and one.metrics[name].value is not None for one in parts.values()
        )
    ]
    return Table(title, ["", *map(str.capitalize, parts)], rows, reading, wide=False)


def _paired(facts: ReportData) -> Table:
    rows = []
    for entry in facts.entries[1:]:
        metrics = entry.evaluations[facts.part].metrics
        row: list[str | Figure] = [entry.name]
        for name in COMPARED:
            p = metrics[f"{name}_vs_champion_p"].value
            row.append(figure(metrics[f"{name}_vs_champion"], "+.4f"))
            row.append("< 0.01" if p is not None and p < 0.01 else number(p, ".2f"))
        rows.append(row)
    header = ["Model", *(cell for label in labels(COMPARED) for cell in (label, "p"))]
    reading = (
        f'Each model minus "{facts.champion.name}" on the same {facts.part} rows. A range that '
        "holds 0 cannot tell them apart. For log loss, lower is better."
    )
    return Table("Paired test against the chosen model", header, rows, reading)


def _by_fold(facts: ReportData) -> Table:
    def spread(metrics: Mapping[str, Metric], name: str) -> str:
        mean, sd = (metrics.get(f"{name}_fold_{s}", Metric(None)).value for s in ("mean", "sd"))
        return NONE if mean is None else f"{mean:.4f} ± {sd:.4f}"

    best = facts.entries[:_SIDE_BY_SIDE]
    rows = [
        [
            MEASURES[name][0],
            *(spread(entry.evaluations["validation"].metrics, name) for entry in best),
        ]
        for name in BY_FOLD
    ]
    reading = "The metrics table has the other models too." * (len(facts.entries) > len(best))
    title = f"Mean and standard deviation over the {facts.folds} validation folds"
    return Table(title, ["", *(entry.name for entry in best)], rows, reading, folded=True)
