"""The columns: their importance, their distributions, and whether any gives the label away."""

from collections.abc import Sequence
from itertools import pairwise

import altair as alt
import numpy as np
import pandas as pd

from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.inference.bundle.training_profile import (
    CategoryProfile,
    NumberProfile,
    sample_weights,
)
from fraud_spark.report.html import charts
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import join_names, share
from fraud_spark.report.html.page import Block, BulletList, Chart, Table

_IMPORTANT, _DISTRIBUTIONS, _MISSING, _AUDITED, _LEVELS = 15, 6, 12, 10, 8
_COMMON_LEVEL = 0.005
_COLUMN = charts.ordinal_axis(
    labelLimit=380, ticks=False, domain=False, labelFontSize=12, labelPadding=8
)


def importance(report: ReportData) -> list[Block]:
    effects, top = report.effects, _by_importance(report)[:_IMPORTANT]
    sizes = effects.importance
    if not sizes.any():
        return ["No column moves the score: the model gives every sampled row the same one."]
    random, dots = np.random.default_rng(0), []
    for index, name in enumerate(top):
        values, is_number = effects.rows[name].to_pandas(), name in report.profile.numbers
        ranks = _ranks(values) if is_number else [None] * len(values)
        terms = effects.terms[:, effects.rows.schema.get_field_index(name)]
        jitter = random.integers(100, size=len(terms)).tolist()
        dots += [
            {"c": index, "x": float(term), "v": rank, "j": offset}
            for term, rank, offset in zip(terms, ranks, jitter, strict=True)
        ]
    weights = np.sort(sizes)[::-1] / sizes.sum()
    titles = [
        f"{report.title(name)}  ({weight:.0%})" for name, weight in zip(top, weights, strict=False)
    ]
    caption = (
        f"{effects.method}, for {effects.rows.num_rows:,} training rows, before calibration. "
        "A fifth of them are the riskiest of the sample, and the rest are drawn at random. Each "
        "dot is a row; to the right, the column raises its score. Grey is a category or a missing "
        "value. In brackets is each column's share of the importance, weighted back to all rows."
    )
    return [
        f"The most important columns are {join_names([report.title(name) for name in top[:3]])}.",
        _swarm(dots, titles, effects.unit, caption),
    ]


def distributions(report: ReportData) -> list[Block]:
    profile = report.profile
    columns = profile.columns
    missing = {name: column.shares[-1] for name, column in columns.items() if column.shares[-1]}
    blocks: list[Block] = [
        f"The model reads {len(profile.numbers):,} numeric and {len(profile.categories):,} "
        f"category columns, {len(missing) or 'none'} with missing values. The charts are from "
        f"{profile.sampled:,} sampled training rows, for the most important columns."
    ]
    if missing:
        worst = sorted(missing, key=lambda name: -missing[name])[:_MISSING]
        bars = [(report.title(name), missing[name]) for name in worst]
        caption = "The columns with the most missing values."
        if "Entities" in report.roles:
            caption += " A history feature is missing until its entity has a past."
        blocks.append(_bars("Missing values", caption, bars, wide=True))
    top = _by_importance(report)[:_DISTRIBUTIONS]
    blocks += [_distribution(report, name) for name in top if name in columns]
    rows = [[report.title(name), *_described(column)] for name, column in columns.items()]
    header = ["Column", "Kind", "Median or commonest", "Missing"]
    return [*blocks, Table("Every input", header, rows, text_columns=3, folded=True)]


def leak_audit(report: ReportData, audit: LeakAudit) -> list[Block]:
    rows = [
        [report.title(column.name), f"{column.precision:.3f}", f"{column.missing_precision:.3f}"]
        for column in audit.columns[:_AUDITED]
    ]
    caption = (
        f"Guessing gives {audit.base_rate:.3f}. A column near 1 gives the label away, and stops "
        "training unless it is listed under columns.allow."
    )
    header = ["Column", "Average precision alone", "By its missing values alone"]
    findings = audit.findings(report.titles)
    if allowed := report.config.columns.allow:
        findings.append(f"columns.allow lets through {join_names(allowed, 20)}.")
    return [
        f"Each input column was tried alone against the label, on {audit.sampled:,} training rows. "
        "This cannot prove that a column is known at scoring time; only its owner can.",
        *([Table("The strongest single columns", header, rows, caption)] if rows else []),
        BulletList("Findings", findings or ["None."]),
    ]


def _by_importance(report: ReportData) -> list[str]:
    sizes = report.effects.importance
    order = np.argsort(-sizes, kind="stable")
    return [report.effects.rows.schema.names[index] for index in order if sizes[index]]


def _ranks(values: pd.Series) -> pd.Series:
    """From 0 to 1, so that a flag gets both ends of the colours."""
    ranks = values.rank() - values.rank().min()
    return (ranks / (ranks.max() or 1)).round(2)


def _swarm(dots: list[dict], titles: Sequence[str], unit: str, caption: str) -> Chart:
    x = charts.axis(f"Effect on the score, in {unit}")
    legend = {
        "orient": "right",
        "gradientLength": 80,
        "values": [0, 1],
        "labelExpr": "datum.value ? 'high' : 'low'",
    }
    shade = {"domain": [0, 1], "range": ["#2f7fc1", "#d1344b"], "interpolate": "rgb"}
    named = charts.base({"c": index, "title": title} for index, title in enumerate(titles)).data
    swarm = (
        charts.base(dots)
        .transform_lookup("c", from_=alt.LookupData(named, "c", ["title"]))
        .encode(
            alt.X(field="x", **x),
            alt.Y(field="title", **_COLUMN, scale={"paddingInner": 0.45}),
            alt.YOffset("j:Q"),
        )
        .mark_circle(size=14, opacity=0.7, aria=False)
    )
    coloured = any(pd.notna(dot["v"]) for dot in dots)
    colour = alt.Color("v:Q", title="Value", scale=shade, legend=legend if coloured else None)
    layers = [charts.vline(0, x), swarm.encode(colour)]
    height = 60 + 28 * len(titles)
    return charts.chart("What moves the score", caption, *layers, wide=True, height=height)


def _bars(title: str, caption: str, bars: Sequence[tuple[str, float]], wide: bool = False) -> Chart:
    x = charts.axis("Share of rows", ".2~%")
    drawn = charts.base({"name": name, "x": size} for name, size in bars).mark_bar(
        color=charts.BLUE
    )
    y = _COLUMN | {"axis": _COLUMN["axis"] | {"labelLimit": 380 if wide else 170}}
    encoded = drawn.encode(
        alt.X(field="x", **x), alt.Y(field="name", **y), tooltip=[charts.tooltip("x", x)]
    )
    return charts.chart(title, caption, encoded, wide=wide, height=55 + 20 * len(bars))


def _distribution(report: ReportData, name: str) -> Chart:
    title = report.title(name)
    if category := report.profile.categories.get(name):
        pairs = zip(category.levels[:_LEVELS], category.shares, strict=False)
        bars = [pair for pair in pairs if pair[1] >= _COMMON_LEVEL]
        rest = 1 - category.shares[-1] - sum(size for _, size in bars)
        others = [("(other)", rest), ("(missing)", category.shares[-1])]
        bars += [pair for pair in others if pair[1] > 1e-9]
        return _bars(title, "The commonest levels among training rows.", bars)
    column = report.profile.numbers[name]
    if not column.edges:
        return _bars(title, "It is missing in every sampled row.", [("(missing)", 1)])
    values = report.sample[name].to_numpy(zero_copy_only=False)
    return _histogram(title, column, values, sample_weights(report.sample))


def _histogram(title: str, column: NumberProfile, values: np.ndarray, weights: np.ndarray) -> Chart:
    """Of the middle 98%, since a long tail would squeeze the rest into one bar."""
    present = values[np.isfinite(values)].astype(float)
    shares = weights[np.isfinite(values)] / weights.sum()
    distinct, index = np.unique(present, return_inverse=True)
    median = f"The median is {_short(column.median)}."
    if len(distinct) <= _LEVELS:
        return _bars(
            title, median, [*zip(map(_short, distinct), np.bincount(index, shares), strict=True)]
        )
    low, high = np.quantile(present, [0.01, 0.99])
    low, high = (low, high) if low < high else distinct[[0, -1]]
    # Whole numbers need bars of a whole width, or some bars would hold more values than others.
    whole = np.array_equal(distinct, distinct.round())
    width = np.ceil((high - low + 1) / 30) if whole else (high - low) / 30
    edges = low - whole / 2 + width * np.arange(np.ceil((high - low + whole) / width) + 1)
    sizes = np.histogram(present, edges, weights=shares)[0]
    bars = [
        {"x": a, "x2": b, "y": size} for (a, b), size in zip(pairwise(edges), sizes, strict=True)
    ]
    x, y = charts.axis(None, ",~r", zero=False, nice=False), charts.axis("Share of rows", ".1~%")
    drawn = charts.base(bars).mark_rect(color=charts.BLUE, stroke="white", strokeWidth=0.5)
    encoded = drawn.encode(
        alt.X(field="x", **x), alt.X2(field="x2"), alt.Y(field="y", **y), y2=alt.datum(0)
    )
    extent = f"{_short(distinct[0])} to {_short(distinct[-1])}"
    caption = f"{median} Values run from {extent}; the middle 98% are drawn."
    return charts.chart(title, caption, encoded, height=175)


def _described(column: NumberProfile | CategoryProfile) -> list[str]:
    if isinstance(column, NumberProfile):
        return ["number", _short(column.median), share(column.shares[-1])]
    common = column.levels and column.shares[0] >= _COMMON_LEVEL
    return ["category", column.levels[0] if common else "", share(column.shares[-1])]


def _short(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
