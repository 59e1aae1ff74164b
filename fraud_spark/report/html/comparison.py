"""Models side by side, and the champion by period and by segment."""

from collections.abc import Mapping, Sequence

from fraud_spark.evaluation.comparison.compare import BY_FOLD
from fraud_spark.evaluation.comparison.paired import COMPARED
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.report.html import charts
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import (
    METRICS,
    NONE,
    labels,
    metric_cell,
    metric_cells,
    number,
    share,
    value,
)
from fraud_spark.report.html.page import Block, Cell, Rows, Table

MetricsByName = Mapping[str, Mapping[str, Metric]]
"""Metrics by the name of a period or a segment."""
_COMPARED = ("roc_auc", "average_precision", "ks", "log_loss", "capture_top_1pct", "f1")
_SIDE_BY_SIDE = 6
BY_SLICE = ("roc_auc", "average_precision", "lift_top_1pct", "alert_rate", "precision", "recall")


def leaderboard(report: ReportData) -> list[Block]:
    rows: Rows = [
        [
            entry.name if part == "validation" else "",
            part,
            *metric_cells(entry.evaluations[part].metrics, _COMPARED),
        ]
        for entry in report.entries
        for part in ("validation", "test")
        if part in entry.evaluations
    ]
    caption = "Best first, by validation rows alone. F1 is at each model's own alert threshold."
    blocks: list[Block] = [
        Table("Leaderboard", ["Model", "Rows", *labels(_COMPARED)], rows, caption, text_columns=2)
    ]
    if len(report.entries) > 1:
        blocks.append(_paired(report))
    if report.folds > 1:
        blocks.append(_by_fold(report))
    return blocks


def slices(report: ReportData) -> list[Block]:
    periods, segments = (
        {e.key[by]: e.metrics for e in report.champion.slices if e.key[by] != ALL}
        for by in ("period", "segment")
    )
    blocks: list[Block] = []
    if periods:
        whole = f"all {report.part} rows"
        blocks += [
            over_time(periods, name, report.shown.metrics[name].value, whole)
            for name in ("roc_auc", "average_precision")
        ]
        blocks.append(slice_table("Period", periods, f"{report.part} rows", folded=True))
    if segments:
        blocks.append(slice_table("Segment", segments, f"{report.part} rows"))
    return blocks


def over_time(periods: MetricsByName, name: str, reference: float | None, subject: str) -> Block:
    label, form = METRICS[name]
    x = period_axis()
    y = charts.axis(label, ".1~%" if form == "share" else ".3~f", zero=name != "roc_auc")
    values = [metrics.get(name, Metric(None)) for metrics in periods.values()]
    layers = [
        charts.band(periods, [m.low for m in values], [m.high for m in values], x, y, charts.BLUE),
        charts.lines({label: (periods, [m.value for m in values])}, x, y, dots=len(values) < 70),
    ]
    known = {
        period: m.value for period, m in zip(periods, values, strict=True) if m.value is not None
    }
    if not known:
        return f"{label} is undefined in every period."
    worst = min(known, key=known.__getitem__)
    caption = f"The lowest is {number(known[worst], form)}, for {worst}. The band is the interval."
    if reference is not None:
        layers.append(charts.hline(reference, y))
        caption += f" The dashed line is {subject}, at {number(reference, form)}."
    return charts.chart(f"{label} by period", caption, *layers, height=250)


def period_axis() -> dict:
    return charts.ordinal_axis(
        labelAngle=0, labelOverlap=True, labelSeparation=14, labelPadding=9, ticks=False
    )


def slice_table(kind: str, by_name: MetricsByName, rows_of: str, folded: bool = False) -> Table:
    rows: Rows = [
        [
            name,
            *metric_cells(metrics, ("rows", "events")),
            share(value(metrics, "events") / value(metrics, "rows")),
            *metric_cells(metrics, ("mean_score", *BY_SLICE)),
        ]
        for name, metrics in by_name.items()
    ]
    header = [kind, "Rows", "Bad rows", "Bad rate", *labels(("mean_score", *BY_SLICE))]
    caption = (
        f"Ranking is within each {kind.lower()}; the alert threshold is the same for all. "
        f"{NONE} marks a metric that needs a class or an alert that is absent."
    )
    return Table(f"{rows_of.capitalize()} by {kind.lower()}", header, rows, caption, folded=folded)


def metric_table(report: ReportData, title: str, names: Sequence[str], caption: str = "") -> Table:
    """The champion's metrics down, and the parts across."""
    parts = {label: evaluation.metrics for label, evaluation in report.parts.items()}
    rows: Rows = [
        [METRICS[name][0], *(metric_cells(metrics, [name])[0] for metrics in parts.values())]
        for name in names
        if any(metrics.get(name, Metric(None)).value is not None for metrics in parts.values())
    ]
    return Table(title, ["", *map(str.capitalize, parts)], rows, caption, wide=False)


def _paired(report: ReportData) -> Table:
    rows = []
    for entry in report.entries[1:]:
        metrics = entry.evaluations[report.part].metrics
        row: list[str | Cell] = [entry.name]
        for name in COMPARED:
            p = metrics[f"{name}_vs_champion_p"].value
            row.append(metric_cell(metrics[f"{name}_vs_champion"], "+.4f"))
            row.append("< 0.01" if p is not None and p < 0.01 else number(p, ".2f"))
        rows.append(row)
    header = ["Model", *(cell for label in labels(COMPARED) for cell in (label, "p"))]
    caption = (
        f'Each model minus "{report.champion.name}" on the same {report.part} rows. A range that '
        "holds 0 cannot tell them apart. For log loss, lower is better."
    )
    return Table("Paired test against the chosen model", header, rows, caption)


def _by_fold(report: ReportData) -> Table:
    def mean_and_sd(metrics: Mapping[str, Metric], name: str) -> str:
        mean, sd = (metrics.get(f"{name}_fold_{s}", Metric(None)).value for s in ("mean", "sd"))
        return NONE if mean is None else f"{mean:.4f} ± {sd:.4f}"

    best = report.entries[:_SIDE_BY_SIDE]
    metrics = [entry.evaluations["validation"].metrics for entry in best]
    rows = [[METRICS[name][0], *(mean_and_sd(m, name) for m in metrics)] for name in BY_FOLD]
    caption = "The metrics table has the other models too." * (len(report.entries) > len(best))
    title = f"Mean and standard deviation over the {report.folds} validation folds"
    return Table(title, ["", *(entry.name for entry in best)], rows, caption, folded=True)
