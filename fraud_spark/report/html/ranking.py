"""How well the champion ranks, and whether its scores hold as probabilities."""

from collections.abc import Iterator

import altair as alt
import numpy as np

from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.intervals import wilson
from fraud_spark.report.html import charts
from fraud_spark.report.html.comparison import metric_table
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import as_text, number, share, value
from fraud_spark.report.html.page import Block, Chart, Table
from fraud_spark.report.html.summary import miscalibration

_TOPS = tuple(
    f"{kind}_top_{depth}" for kind in ("lift", "capture") for depth in ("0_1pct", "0_5pct", "1pct")
)
_OVERALL = ("roc_auc", "gini", "ks", "average_precision", "recall_at_1pct_fpr", "precision_at_k")
Parts = dict[str, Evaluation]
_BIN_ROWS = 30
_Z = 1.96
_DEPTH = charts.axis("Share of rows, riskiest first", ".1~%", domain=[0, 1])


def ranking(report: ReportData) -> list[Block]:
    """Charts lead with the last part that has both classes."""
    parts = {name: e for name, e in report.parts.items() if e.metrics["roc_auc"].value is not None}
    k = f"k is {report.config.alerts.k:,}{' a day' * ('Time' in report.roles)}."
    label, last = [*parts.items()][-1]
    money = [_by_amount] if last.lift[-1].amount_cumulative_capture else []
    drawings = [_lift, _cumulative, _gains, *money, _roc, _precision_recall]
    return [
        *(draw(parts, label, last) for draw in drawings),
        metric_table(report, "The top of the ranking", _TOPS, "Where a review team works."),
        metric_table(report, "The whole ranking", (*_OVERALL, "card_precision_at_k"), k),
        _lift_table(report.part, report.shown),
    ]


def calibration(report: ReportData) -> list[Block]:
    bins, metrics = list(_bins(report.shown)), report.shown.metrics
    end = min(1, 1.05 * max(max(point["x"], point["high"]) for point in bins))
    x = charts.axis("Mean score", ".1~%", domain=[0, end])
    y = charts.axis("Observed bad rate", ".1~%", domain=[0, end])
    marks = charts.base(bins).encode(alt.X(field="x", **x))
    tips = [charts.tooltip("x", x), charts.tooltip("y", y), alt.Tooltip("rows:Q", format=",")]
    off = miscalibration(metrics)
    caption = "Points on the diagonal mean that a score can be read as a probability. " + (
        f"Here {off}."
        if off
        else f"The scores expect {value(metrics, 'mean_score') * value(metrics, 'rows'):,.0f} bad "
        f"rows, and there are {report.shown.events:,}."
    )
    losses = ("rows", "events", "mean_score", "log_loss", "brier", "root_average_squared_error")
    return [
        charts.chart(
            f"Observed against predicted, {report.part} rows",
            caption,
            charts.diagonal(x, y, end),
            marks.mark_rule(color=charts.BLUE).encode(
                alt.Y(field="low", **y), alt.Y2(field="high")
            ),
            marks.mark_circle(color=charts.BLUE, size=50, opacity=1).encode(
                alt.Y(field="y", **y), tooltip=tips
            ),
        ),
        metric_table(report, "Errors", losses, "Calibration was fitted on the validation rows."),
    ]


def _by_depth(parts: Parts, column: str, from_zero: bool = False) -> charts.Series:
    start = [0] * from_zero
    return {
        label: (
            [*start, *(row.depth for row in evaluation.lift)],
            [*start, *(getattr(row, column) for row in evaluation.lift)],
        )
        for label, evaluation in parts.items()
    }


def _lift(parts: Parts, label: str, shown: Evaluation) -> Chart:
    top, y = shown.lift[0], charts.axis("Lift")
    caption = (
        f"The riskiest {top.depth * 100:.3g}% of {label} rows are bad {number(top.lift, '.1f')} "
        f"times as often as all of them. The dashed line is chance."
    )
    drawn = charts.lines(_by_depth(parts, "lift"), _DEPTH, y, dots=len(shown.lift) <= 50)
    return charts.chart("Lift by quantile", caption, charts.hline(1, y), drawn)


def _cumulative(parts: Parts, label: str, shown: Evaluation) -> Chart:
    y, rows = charts.axis("Cumulative lift"), shown.lift
    lows, highs = [r.cumulative_lift_low for r in rows], [r.cumulative_lift_high for r in rows]
    at = rows[len(rows) // 5 - (len(rows) >= 5)]
    caption = (
        f"Down to {at.depth:.0%} of {label} rows, lift is {number(at.cumulative_lift, '.2f')} "
        f"({number(at.cumulative_lift_low, '.2f')} to {number(at.cumulative_lift_high, '.2f')}). "
        "A training line far above the others shows overfitting."
    )
    return charts.chart(
        "Cumulative lift",
        caption,
        charts.band([row.depth for row in rows], lows, highs, _DEPTH, y, charts.COLOURS[label]),
        charts.hline(1, y),
        charts.lines(_by_depth(parts, "cumulative_lift"), _DEPTH, y),
    )


def _gains(parts: Parts, label: str, shown: Evaluation) -> Chart:
    y, top = charts.axis("Share of bad rows captured", ".1~%", domain=[0, 1]), shown.lift[0]
    caption = (
        f"Reviewing the riskiest {top.depth * 100:.3g}% of {label} rows finds "
        f"{share(top.cumulative_capture)} of the bad ones. The diagonal is chance."
    )
    drawn = charts.lines(_by_depth(parts, "cumulative_capture", True), _DEPTH, y)
    return charts.chart("Gains", caption, charts.diagonal(_DEPTH, y), drawn)


def _by_amount(parts: Parts, label: str, shown: Evaluation) -> Chart:
    y, top = charts.axis("Share of bad amount captured", ".1~%", domain=[0, 1]), shown.lift[0]
    caption = (
        f"The same {top.depth * 100:.3g}% of {label} rows hold "
        f"{share(top.amount_cumulative_capture)} of the amount on bad rows."
    )
    drawn = charts.lines(_by_depth(parts, "amount_cumulative_capture", True), _DEPTH, y)
    return charts.chart("Gains by amount", caption, charts.diagonal(_DEPTH, y), drawn)


def _rates(evaluation: Evaluation) -> np.ndarray:
    """False positive rate, recall and precision at each threshold."""
    rows, bad = evaluation.curve.rows, evaluation.curve.events
    return np.array([(rows - bad) / (rows[-1] - bad[-1]), bad / bad[-1], bad / rows])


def _drawn_rates(parts: Parts) -> dict[str, np.ndarray]:
    return {name: _rates(e)[:, charts.downsample(len(e.curve.rows))] for name, e in parts.items()}


def _roc(parts: Parts, label: str, shown: Evaluation) -> Chart:
    x = charts.axis("False positive rate", ".1~%", domain=[0, 1])
    y = charts.axis("True positive rate", ".1~%", domain=[0, 1])
    series = {name: ([0, *fpr], [0, *tpr]) for name, (fpr, tpr, _) in _drawn_rates(parts).items()}
    false, true, _ = _rates(shown)
    at = np.argmax(true - false)
    ks = charts.base([{"x": false[at], "y": false[at], "y2": true[at]}])
    caption = (
        f"On {label} rows the area is {as_text(shown.metrics, 'roc_auc')}. The red line is KS, the "
        f"greatest distance from chance: {as_text(shown.metrics, 'ks')}."
    )
    ks = ks.mark_rule(color=charts.RED, strokeWidth=1.5).encode(
        *charts.xy(x, y), alt.Y2(field="y2")
    )
    return charts.chart("ROC curve", caption, charts.diagonal(x, y), charts.lines(series, x, y), ks)


def _precision_recall(parts: Parts, label: str, shown: Evaluation) -> Chart:
    x, y = (charts.axis(title, ".1~%", domain=[0, 1]) for title in ("Recall", "Precision"))
    series = {name: (tpr, precision) for name, (_, tpr, precision) in _drawn_rates(parts).items()}
    metrics, base = shown.metrics, _rates(shown)[2, -1]
    chosen = charts.base([{"x": metrics["recall"].value, "y": metrics["precision"].value}])
    caption = (
        f"Average precision on {label} rows is {as_text(metrics, 'average_precision')}, where "
        f"guessing gives {base:.2g}. The red dot is the alert threshold."
    )
    layers = [charts.hline(base, y), charts.lines(series, x, y)]
    if metrics["precision"].value is not None:
        dot = chosen.mark_circle(color=charts.RED, size=80, opacity=1)
        layers.append(dot.encode(*charts.xy(x, y)))
    return charts.chart("Precision and recall", caption, *layers)


def _lift_table(part: str, shown: Evaluation) -> Table:
    columns = {
        "Rows": ("rows", "count"),
        "Bad rows": ("events", ",.1f"),
        "Lowest score": ("min_score", "#.3g"),
        "Mean score": ("mean_score", "share"),
        "Bad rate": ("response_rate", "share"),
        "Lift": ("lift", ".2f"),
        "Cumulative lift": ("cumulative_lift", ".2f"),
        "Captured": ("cumulative_capture", "share"),
        "KS": ("ks", ".3f"),
    }
    if shown.lift[0].amount is not None:
        columns["Lift by amount"] = "amount_lift", ".2f"
        columns["Amount captured"] = "amount_cumulative_capture", "share"
    rows = [
        [str(row.quantile), *(number(getattr(row, name), form) for name, form in columns.values())]
        for row in shown.lift
    ]
    return Table(f"Lift table, {part} rows", ["Quantile", *columns], rows, folded=True)


def _bins(shown: Evaluation) -> Iterator[dict[str, float]]:
    """Score bins, joined from the top until each has rows enough, with Wilson's interval."""
    sums = np.zeros(3)
    for cutoff, metrics in reversed(shown.cutoffs.items()):
        if size := metrics["bin_rows"].value:
            means = [1, value(metrics, "bin_mean_score"), value(metrics, "bin_event_rate")]
            sums += size * np.array(means)
        if sums[0] >= _BIN_ROWS or (sums[0] and not cutoff):
            rows, rate = sums[0], min(1, sums[2] / sums[0])
            low, high = wilson(rate, rows, _Z)
            yield {"x": sums[1] / rows, "y": rate, "rows": round(rows), "low": low, "high": high}
            sums = np.zeros(3)
