"""The backtest report: how often to retrain, and how each past period would have gone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import altair as alt

from fraud_spark.evaluation.backtest.ageing import AgeEffect, age_effects, is_loss
from fraud_spark.evaluation.backtest.evaluate import MODELS, NEVER_RETRAINED, RETRAINED
from fraud_spark.evaluation.comparison.paired import COMPARED
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.report.backtest import BacktestResult
from fraud_spark.report.html import charts
from fraud_spark.report.html.comparison import BY_SLICE, MetricsByName, period_axis
from fraud_spark.report.html.formatting import (
    METRICS,
    NONE,
    as_text,
    clearly_below,
    join_names,
    labels,
    metric_cell,
    metric_cells,
    number,
    value,
)
from fraud_spark.report.html.page import Block, BulletList, Cell, Rows, Section, Table, render
from fraud_spark.report.html.summary import FEW_EVENTS

_NAMES = {RETRAINED: "Retrained", NEVER_RETRAINED: "Never retrained"}
_COLOURS = {RETRAINED: charts.BLUE, NEVER_RETRAINED: charts.ORANGE}
_POOLED = (*COMPARED, "capture_top_1pct", "alert_rate", "precision", "recall")
_TRENDS = (*COMPARED, "alert_rate", "precision", "recall")
_DIFFERENCE = "+.4f"
_UNFOLDED_ROWS = 15


def backtest_page(name: str, result: BacktestResult, notes: Sequence[str]) -> str:
    schedule = result.schedule
    sections = [
        Section("How often should we retrain?", _summary(result)),
        Section("Skill by age", _ageing(result)),
        Section("Periods", _periods(result)),
        Section("Segments", _segments(result)),
        Section("Training", _training(result, notes)),
    ]
    about = {
        "From": str(schedule.start),
        "Until": str(schedule.until),
        "Retrained every": schedule.length(1),
        "Training window": schedule.window or "all earlier rows",
    }
    return render("Backtest report", name, about, sections)


def _by_period(result: BacktestResult, model: str) -> MetricsByName:
    return {period: m for period, m in result.metrics(model).items() if period != ALL}


def _summary(result: BacktestResult) -> list[Block]:
    pooled = {model: result.metrics(model)[ALL] for model in MODELS}
    rows: Rows = [[_NAMES[model], *metric_cells(pooled[model], _POOLED)] for model in MODELS]
    size, bad = (as_text(pooled[RETRAINED], name) for name in ("rows", "events"))
    caption = (
        f"{size} rows, of which {bad} are bad. Alerts go by the threshold of the model that "
        "scored the row."
    )
    table = Table("All periods together", ["", *labels(_POOLED)], rows, caption)
    watch = list(_warnings(result))
    return [*result.answer(), table, *([BulletList("What to watch", watch)] if watch else [])]


def _warnings(result: BacktestResult) -> Iterator[str]:
    new, old = (_by_period(result, model) for model in MODELS)
    falls = [
        f"{period} ({value(new[before], 'roc_auc'):.3f} to {value(new[period], 'roc_auc'):.3f})"
        for before, period in pairwise(new)
        if clearly_below(new[period]["roc_auc"], new[before]["roc_auc"])
    ]
    if falls:
        yield (
            f"Even with a new model, ROC AUC fell in {join_names(falls)}. Retraining cannot "
            "foresee a change, so keep running monitor and evaluate."
        )
    difference = f"{result.metric}_vs_{RETRAINED}"
    if behind := [p for p in old if is_loss(result.metric, old[p].get(difference, Metric(None)))]:
        yield f"The first model was clearly behind a new one in {join_names(behind)}."
    if few := [period for period in new if value(new[period], "events") < FEW_EVENTS]:
        yield (
            f"Under {FEW_EVENTS} rows are bad in {join_names(few)}, so a real loss could hide in "
            "the intervals."
        )


def _ageing(result: BacktestResult) -> list[Block]:
    effects = {metric: age_effects(result.by_age, metric) for metric in COMPARED}
    if not (leading := effects[result.metric]):
        return []
    means = {(e.metric, e.age): e.mean for each in effects.values() for e in each}
    rows: Rows = [
        [
            result.schedule.length(effect.age),
            str(len(effect.by_period)),
            *(metric_cell(means.get((metric, effect.age)), _DIFFERENCE) for metric in COMPARED),
            Cell(number(effect.by_period[effect.worst_period], _DIFFERENCE), effect.worst_period),
        ]
        for effect in leading
    ]
    worst = f"{METRICS[result.metric][0]}, worst period"
    header = ["Kept longer by", "Periods", *labels(COMPARED), worst]
    caption = "A range that holds 0 is within chance. For log loss, lower is better."
    charted = dict.fromkeys((result.metric, "average_precision", "roc_auc"))
    return [
        "Each period was also scored by earlier models. A value here is the older model minus the "
        "period's own, on the same rows, averaged over the periods. Its interval comes from how "
        "much the periods differ, so unlike the others it covers drift and the chance in training."
        + " An older model has also learned from fewer rows."
        * (not result.schedule.window),
        *(_age_chart(effects[m], result) for m in list(charted)[:2] if effects[m]),
        Table("Change with age", header, rows, caption),
    ]


def _age_chart(effects: Sequence[AgeEffect], result: BacktestResult) -> Block:
    metric, length = effects[0].metric, result.schedule.length
    x = period_axis() | {"title": "Kept longer by"}
    y = charts.axis("Older model minus the new one", "+.3~f")
    dots = charts.base(
        {"x": length(effect.age), "y": change, "period": period}
        for effect in effects
        for period, change in effect.by_period.items()
    )
    means = charts.base({"x": length(e.age), "y": e.mean.value} for e in effects)
    position = charts.xy(x, y)
    layers = [
        means.mark_line(color=charts.BLUE, point={"color": charts.BLUE}).encode(*position),
        dots.mark_circle(color=charts.GREY, size=30).encode(
            *position, tooltip=["period:N", charts.tooltip("y", y)]
        ),
        charts.hline(0, y),
    ]
    # The interval of two periods can be wide enough to flatten all the rest.
    if ends := [(length(e.age), e.mean) for e in effects if len(e.by_period) > 2]:
        ranges = charts.base({"x": age, "y": mean.low, "y2": mean.high} for age, mean in ends)
        layers.append(ranges.mark_rule(color=charts.BLUE).encode(*position, alt.Y2(field="y2")))
    caption = (
        f"{'Above' if metric == 'log_loss' else 'Below'} zero, the older model is worse. Grey dots "
        "are periods. A bar is the interval of the mean, where there are three or more."
    )
    return charts.chart(f"{METRICS[metric][0]} by the model's age", caption, *layers, height=260)


def _periods(result: BacktestResult) -> list[Block]:
    by_model = {model: _by_period(result, model) for model in MODELS}
    new, old = by_model.values()
    blocks = [_trend(by_model, metric) for metric in _TRENDS] if len(new) > 1 else []
    blocks.append(_side_by_side("Period", by_model))
    tests: Rows = [
        [
            "All periods" if period == ALL else period,
            *(metric_cell(metrics[f"{name}_vs_{RETRAINED}"], _DIFFERENCE) for name in COMPARED),
        ]
        for period, metrics in list(result.metrics(NEVER_RETRAINED).items())[1:]
        if len(old) > 1
    ]
    if tests:
        caption = "The first model minus the period's own, on the same rows."
        blocks.append(
            Table("Paired tests", ["Period", *labels(COMPARED)], tests, caption, 1, folded=True)
        )
    return blocks


def _trend(by_model: dict[str, MetricsByName], metric: str) -> Block:
    label, form = METRICS[metric]
    x = period_axis()
    y = charts.axis(label, ".1~%" if form == "share" else ".3~f", zero=metric != "roc_auc")
    bands, series = [], {}
    for model, periods in reversed(by_model.items()):  # So that the retrained line is on top.
        values = [metrics[metric] for metrics in periods.values()]
        ends = [m.low for m in values], [m.high for m in values]
        if any(m.low is not None for m in values):
            bands.append(charts.band(periods, *ends, x, y, _COLOURS[model]))
        series[_NAMES[model]] = periods, [m.value for m in values]
    if all(height is None for _, heights in series.values() for height in heights):
        return f"{label} is undefined in every period."
    lines = charts.lines(series, x, y, dots=len(values) < 70)
    caption = "Lower is better." if metric == "log_loss" else "The bands are the intervals."
    return charts.chart(f"{label} by period", caption, *bands, lines, height=250)


def _segments(result: BacktestResult) -> list[Block]:
    by_model: dict[str, MetricsByName] = {
        model: {
            e.key["segment"]: e.metrics
            for e in result.evaluations
            if e.key["model"] == model and e.key["segment"] != ALL
        }
        for model in MODELS
    }
    return [_side_by_side("Segment", by_model)] if by_model[RETRAINED] else []


def _side_by_side(kind: str, by_model: dict[str, MetricsByName]) -> Table:
    shown = ("rows", "events", *BY_SLICE)
    rows: Rows = [
        [name * (model == RETRAINED), _NAMES[model], *metric_cells(by_model[model][name], shown)]
        for name in by_model[RETRAINED]
        for model in MODELS
    ]
    caption = f"{NONE} marks a metric that needs a class or an alert that is absent."
    header, folded = [kind, "Model", *labels(shown)], len(rows) > 2 * _UNFOLDED_ROWS
    return Table(f"By {kind.lower()}", header, rows, caption, text_columns=2, folded=folded)


def _training(result: BacktestResult, notes: Sequence[str]) -> list[Block]:
    rows: Rows = [
        [
            model.period.name,
            model.name,
            number(model.trained_on.rows),
            number(model.trained_on.bad),
            f"{model.threshold:.4g}",
        ]
        for model in result.models
    ]
    header = ["Period", "Chosen model", "Training rows", "Bad rows", "Alert threshold"]
    caption = "Each learned only from labels that were known when its period began."
    folded = len(rows) > _UNFOLDED_ROWS
    blocks: list[Block] = [Table("The models", header, rows, caption, 2, folded=folded)]
    cautions = [[model.period.name, text] for model in result.models for text in model.cautions]
    if cautions:
        blocks.append(Table("Cautions", ["Period", "Caution"], cautions, "", 2, folded=True))
    return [*blocks, BulletList("Notes", notes)] if notes else blocks
