"""The tracking report: one model version's performance and drift over time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import altair as alt

from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.monitoring.reviews import REVIEWED
from fraud_spark.report.html import charts
from fraud_spark.report.html.comparison import (
    BY_SLICE,
    MetricsByName,
    over_time,
    period_axis,
    slice_table,
)
from fraud_spark.report.html.formatting import (
    as_text,
    clearly_below,
    join_names,
    labels,
    metric_cells,
    number,
    share,
    tiles,
    value,
)
from fraud_spark.report.html.page import Block, BulletList, Chart, Rows, Section, Table, render
from fraud_spark.report.html.periods import timeline
from fraud_spark.report.html.reviews import latest_hit_rate, reviewed_alerts
from fraud_spark.report.html.summary import FEW_EVENTS, miscalibration

TRACKED_METRICS = ("rows", "events", "alerts", "mean_score", "ks", *BY_SLICE)
"""The metrics that the page shows."""
MODERATE_PSI, LARGE_PSI = 0.1, 0.25
_FEW_ROWS = 500
_LEAD = ("roc_auc", "average_precision", "ks", "precision", "recall")
_TRENDS = ("roc_auc", "average_precision", "precision", "recall")
_COLUMNS, _PERIODS = 15, 90
Row = Mapping[str, Any]


@dataclass(frozen=True)
class TrackingData:
    """Rows of the `metrics`, `drift` and `bands` tables, for one model version and source."""

    version: str
    model: str
    source: str
    titles: Mapping[str, str]
    metrics: Sequence[Row]
    drift: Sequence[Row]
    bands: Sequence[Row]

    def metrics_by(self, by: str, **key: str) -> dict[str, dict[str, Metric]]:
        metrics: dict[str, dict[str, Metric]] = defaultdict(dict)
        for row in self.metrics:
            if all(row[name] == wanted for name, wanted in key.items()):
                metrics[row[by]][row["metric"]] = Metric(row["value"], row["low"], row["high"])
        return dict(sorted(metrics.items()))

    def title(self, row: Row) -> str:
        return (
            "The score" if row["kind"] == "score" else self.titles.get(row["column"], row["column"])
        )


def tracking_page(data: TrackingData) -> str:
    periods = data.metrics_by("period", split="production", segment=ALL)
    parts = data.metrics_by("split", period=ALL, segment=ALL)
    part = "test" if "test" in parts else "validation"
    reference = parts.get(part, {})
    sections = [
        Section("Summary", _summary(data, periods, reference, part)),
        Section("Performance", _performance(data, periods, reference, part)),
        Section("Alerts", _alerts(data, periods, reference, part)),
        Section("Reviewed alerts", reviewed_alerts(data.metrics_by("period", split=REVIEWED))),
        Section("Score bands", _bands(data.bands)),
        Section("Drift", _drift(data)),
    ]
    about = {"Model": data.model, "Version": data.version}
    return render("Tracking report", data.source, about, sections)


def _when(period: str) -> str:
    return "all scored rows" if period == ALL else period


def _latest(rows: Sequence[Row]) -> tuple[str, list[Row]]:
    period = timeline(row["period"] for row in rows)[-1]
    return _when(period), [row for row in rows if row["period"] == period]


def _summary(
    data: TrackingData, periods: MetricsByName, reference: Mapping[str, Metric], part: str
) -> list[Block]:
    blocks: list[Block] = [
        "No score has been evaluated yet. Run evaluate once labels have arrived."
    ]
    watch: list[str] = []
    if periods:
        period = timeline(periods)[-1]
        latest = periods[period]
        blocks = [
            f"The metrics below are for {_when(period)}: {as_text(latest, 'rows')} labelled rows "
            f"that the model never saw, of which {as_text(latest, 'events')} are bad.",
            tiles(latest, _LEAD),
        ]
        watch += _warnings(latest, reference, part)
    if data.bands:
        when, bands = _latest(data.bands)
        if (now := _workload(bands))["alerts"].value is not None:
            blocks.append(
                f"For {when}, {as_text(now, 'alerts')} of {as_text(now, 'rows')} scored rows are "
                f"alerts, which is {as_text(now, 'alert_rate')}."
            )
        if unknown := value(now, "unknown"):
            rate = share(unknown / value(now, "rows"))
            watch.append(
                f"For {when}, {rate} of the labels are still unknown, so metrics may move."
            )
    blocks += latest_hit_rate(data.metrics_by("period", split=REVIEWED))
    if data.drift:
        watch += _shifts(data)
    else:
        blocks.append("Drift has not been measured yet. Run monitor.")
    watch = watch or ["Nothing stands out in the latest period."]
    return [*blocks, BulletList("What to watch", watch)]


def _warnings(
    latest: Mapping[str, Metric], reference: Mapping[str, Metric], part: str
) -> Iterator[str]:
    for name, label in zip(_LEAD, labels(_LEAD), strict=True):
        if clearly_below(latest.get(name), reference.get(name)):
            now, then = as_text(latest, name), as_text(reference, name)
            yield f"{label} is {now}, down from {then} on {part} rows."
    if off := miscalibration(latest):
        yield f"{off[0].upper()}{off[1:]}."
    if value(latest, "events") < FEW_EVENTS:
        yield "Few rows are bad, so the intervals are wide, and a real decline could hide in them."


def _shifts(data: TrackingData) -> Iterator[str]:
    when, rows = _latest(data.drift)
    ranked = sorted(rows, key=lambda row: -row["psi"])
    for size, low, high in (("large", LARGE_PSI, inf), ("moderate", MODERATE_PSI, LARGE_PSI)):
        if moved := [f"{data.title(r)} ({r['psi']:.2f})" for r in ranked if low <= r["psi"] < high]:
            yield f"For {when}, the shift from training is {size} in: {join_names(moved)}."
    if rows[0]["rows"] < _FEW_ROWS:
        yield f"Drift for {when} rests on {rows[0]['rows']:,} rows, so chance alone raises PSI."


def _performance(
    data: TrackingData, periods: MetricsByName, reference: Mapping[str, Metric], part: str
) -> list[Block]:
    if not periods:
        return []
    blocks: list[Block] = []
    trend = {period: periods[period] for period in timeline(periods)}
    if len(trend) > 1:
        for name in _TRENDS:
            level = reference.get(name, Metric(None)).value
            blocks.append(over_time(trend, name, level, f"the {part} rows"))
        blocks.append(_rates(trend))
    every = {**({f"({part} rows)": reference} if reference else {}), **trend}
    blocks.append(slice_table("Period", every, "production rows", folded=len(every) > _COLUMNS))
    if others := {name: metrics for name, metrics in periods.items() if name not in trend}:
        blocks.append(slice_table("Other selection", others, "production rows", folded=True))
    if segmented := [row["period"] for row in data.metrics if row["segment"] != ALL]:
        period = max(segmented)
        segments = data.metrics_by("segment", split="production", period=period)
        segments.pop(ALL, None)
        rows_of = f"rows of {period}" if period != ALL else "production rows"
        blocks.append(slice_table("Segment", segments, rows_of))
    return blocks


def _workload(bands: Sequence[Row]) -> dict[str, Metric]:
    """Of one period's scored rows. Bands that an earlier release stored have no alerts."""
    rows, unknown = (sum(band[name] for band in bands) for name in ("rows", "unknown"))
    counts = [band["alerts"] for band in bands if band.get("alerts") is not None]
    alerts, rate = (sum(counts), sum(counts) / rows) if counts else (None, None)
    values = {"rows": rows, "unknown": unknown, "alerts": alerts, "alert_rate": rate}
    return {name: Metric(count) for name, count in values.items()}


def _alerts(
    data: TrackingData, periods: MetricsByName, reference: Mapping[str, Metric], part: str
) -> list[Block]:
    """Among all scored rows, as the latest have no labels yet; else among the labelled ones."""
    by_period = defaultdict(list)
    for band in data.bands:
        by_period[band["period"]].append(band)
    scored = {period: _workload(bands) for period, bands in by_period.items()}
    known = {**periods, **{p: m for p, m in scored.items() if m["alerts"].value is not None}}
    trend = {period: known[period] for period in timeline(known)}
    if len(trend) < 2:
        return []
    level = reference.get("alert_rate", Metric(None)).value
    names = ("rows", "alerts", "alert_rate")
    rows: Rows = [[period, *metric_cells(metrics, names)] for period, metrics in trend.items()]
    table = Table("Alerts by period", ["Period", *labels(names)], rows, folded=len(rows) > _COLUMNS)
    return [over_time(trend, "alert_rate", level, f"the {part} rows"), table]


def _rates(trend: MetricsByName) -> Chart:
    series = {
        "Observed": (trend, [value(m, "events") / value(m, "rows") for m in trend.values()]),
        "Expected": (trend, [value(m, "mean_score") for m in trend.values()]),
    }
    drawn = charts.lines(series, period_axis(), charts.axis("Bad rate", ".2~%"), len(trend) < 70)
    caption = "Expected is the mean score. If they stay apart, recalibrate or retrain."
    return charts.chart("Bad rate by period", caption, drawn, height=250)


def _bands(rows: Sequence[Row]) -> list[Block]:
    if not rows:
        return []
    labelled = {row["period"] for row in rows if row["unknown"] < row["rows"]}
    when, bands = _latest([row for row in rows if row["period"] in labelled] or rows)
    rates = {"observed": "Observed rate", "expected": "Expected rate"} if labelled else {}
    rates |= {"validation": "In validation"}
    header = ["Band", "From score", "Rows", "Unknown", "Bad rows", *rates.values()]
    cells = [
        [
            str(band["band"]),
            f"{band['min_score']:.3g}",
            *(number(band[name]) for name in ("rows", "unknown", "events")),
            *(share(band[f"{name}_rate"]) for name in rates),
        ]
        for band in sorted(bands, key=lambda band: band["band"])
    ]
    caption = "The bands were fixed at training; 1 is the riskiest. Rates are over known labels."
    title = "Observed against expected" if labelled else "Scored rows by band"
    return [Table(f"{title}, {when}", header, cells, caption)]


def _drift(data: TrackingData) -> list[Block]:
    if not data.drift:
        return []
    when, rows = _latest(data.drift)
    ranked = sorted(rows, key=lambda row: (row["kind"] != "score", -row["psi"], row["column"]))
    rates = ("missing_rate", "training_missing_rate", "unseen_rate", "training_unseen_rate")
    cells = [
        [data.title(row), f"{row['psi']:.3f}", *(share(row[name]) for name in rates)]
        for row in ranked[:_COLUMNS]
    ]
    header = ["Column", "PSI", "Missing", "In training", "Unseen levels", "In training"]
    caption = (
        f"The population stability index (PSI) compares {rows[0]['rows']:,} rows with the training "
        f"rows. By convention {MODERATE_PSI} is a moderate shift and {LARGE_PSI} a large one."
    )
    table = Table(f"The score and the columns that moved most, {when}", header, cells, caption)
    periods = timeline(row["period"] for row in data.drift)[-_PERIODS:]
    return [_heatmap(data, periods), table] if len(periods) > 1 else [table]


def _heatmap(data: TrackingData, periods: Sequence[str]) -> Chart:
    by_column: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(data.drift, key=lambda row: row["period"]):
        if row["period"] in periods:
            by_column[row["column"]].append(row)
    worst = sorted(
        by_column.values(),
        key=lambda rows: (rows[0]["kind"] != "score", -max(r["psi"] for r in rows)),
    )[:_COLUMNS]
    cells = charts.base(
        {"column": data.title(row), "period": row["period"], "PSI": row["psi"]}
        for rows in worst
        for row in rows
    )
    shades = {
        "type": "threshold",
        "domain": [MODERATE_PSI, LARGE_PSI],
        "range": ["#e3e9f0", "#f0c07a", charts.RED],
    }
    drawn = cells.mark_rect(stroke="white").encode(
        alt.X(field="period", **period_axis()),
        alt.Y(field="column", **charts.ordinal_axis(labelLimit=340, ticks=False, domain=False)),
        alt.Color("PSI:Q", scale=shades, legend=None),
        tooltip=["column:N", "period:N", "PSI:Q"],
    )
    caption = f"Amber is a PSI from {MODERATE_PSI}, a moderate shift; red is from {LARGE_PSI}."
    return charts.chart(
        "Drift by period", caption, drawn, wide=True, height=max(130, 40 + 22 * len(worst))
    )
