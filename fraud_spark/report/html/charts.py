"""The look that all charts share, and the few shapes that they are made of."""

import json
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Any

import altair as alt

from fraud_spark.report.html.page import Chart

BLUE, ORANGE, TEAL = "#17477a", "#d9822b", "#2a9d8f"
GREY, RED, INK = "#98a2ad", "#b23a48", "#566372"
COLOURS = {
    "training": GREY,
    "validation": ORANGE,
    "test": BLUE,
    "Alert precision": ORANGE,
    "Alert recall": TEAL,
    "F1": BLUE,
    "Accuracy": GREY,
    "Total": BLUE,
    "Losses missed": RED,
    "Reviews": GREY,
    "Bad rows": BLUE,
    "Bad amount": TEAL,
    "Observed": BLUE,
    "Expected": ORANGE,
    "Retrained": BLUE,
    "Never retrained": ORANGE,
}
HALF, FULL = 480, 996
_FONT = "Helvetica Neue, Helvetica, Arial, sans-serif"
_TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 12}
_CONFIG = {
    "font": _FONT,
    "scale": {"invalid": {"color": {"value": GREY}}},
    "view": {"stroke": None},
    "axis": _TEXT
    | {"titleFontWeight": "normal", "gridColor": "#eceff3", "domainColor": GREY, "tickColor": GREY},
    "axisQuantitative": {"tickCount": 5},
    "legend": _TEXT | {"orient": "top", "labelFontSize": 12, "offset": 8},
    "line": {"strokeWidth": 2, "strokeJoin": "round"},
}
Series = Mapping[str, tuple[Iterable[Any], Iterable[float | None]]]
_MAX_POINTS = 300


def chart(title: str, caption: str, *layers: Any, wide: bool = False, height: int = 290) -> Chart:
    size = {"width": FULL if wide else HALF, "height": height}
    fit = {"type": "fit", "contains": "padding"}
    spec = alt.layer(*layers).to_dict(validate=False)
    return Chart(title, caption, spec | size | {"autosize": fit, "config": _CONFIG}, wide)


def base(records: Iterable[Mapping[str, Any]]) -> alt.Chart:
    """Field names are ours. Text from the data only ever appears as a value."""
    plain = [{name: _plain(value) for name, value in row.items()} for row in records]
    # As one text, or Altair would walk and copy every value, several times over.
    text = json.dumps(plain, separators=(",", ":"))
    return alt.Chart(alt.InlineData(values=text, format={"type": "json"}))


def xy(x: dict[str, Any], y: dict[str, Any]) -> tuple[alt.X, alt.Y]:
    """The encodings of the fields `x` and `y`, on these axes."""
    return alt.X(field="x", **x), alt.Y(field="y", **y)


def axis(title: str | None, form: str = "~g", **scale: Any) -> dict[str, Any]:
    """The settings of a quantitative position."""
    return {"type": "quantitative", "title": title, "axis": {"format": form}, "scale": scale}


def ordinal_axis(**settings: Any) -> dict[str, Any]:
    """The settings of a position by text, in the order of the data."""
    return {"type": "ordinal", "title": None, "sort": None, "axis": settings}


def lines(series: Series, x: dict[str, Any], y: dict[str, Any], dots: bool = False) -> alt.Chart:
    records = (
        {"s": name, "x": at, "y": height, "n": order}
        for name, (xs, ys) in series.items()
        for order, (at, height) in enumerate(zip(xs, ys, strict=True))
    )
    colours = [COLOURS[name] for name in series] if len(series) > 1 else [BLUE]
    legend = {"title": None, "symbolType": "stroke"} if len(series) > 1 else None
    colour = alt.Color("s:N", scale={"domain": list(series), "range": colours}, legend=legend)
    drawn = base(records).mark_line(point={"size": 22} if dots else False, clip=False)
    tooltips = [tooltip("x", x), tooltip("y", y)]
    return drawn.encode(*xy(x, y), colour, alt.Order("n:Q"), tooltip=tooltips)


def band(
    xs: Iterable[Any], lows: Iterable[Any], highs: Iterable[Any], x: dict, y: dict, colour: str
) -> alt.Chart:
    records = ({"x": a, "y": b, "y2": c} for a, b, c in zip(xs, lows, highs, strict=True))
    shaded = base(records).mark_area(color=colour, opacity=0.15)
    return shaded.encode(*xy(x, y), alt.Y2(field="y2"))


def diagonal(x: dict[str, Any], y: dict[str, Any], end: float = 1) -> alt.Chart:
    ends = base({"x": at, "y": at} for at in (0, end))
    return ends.mark_line(color=GREY, strokeDash=[4, 4], strokeWidth=1).encode(*xy(x, y))


def hline(at: float, y: dict[str, Any]) -> alt.Chart:
    return base([{"y": at}]).mark_rule(color=INK, strokeDash=[4, 4]).encode(alt.Y(field="y", **y))


def vline(at: float, x: dict[str, Any]) -> alt.Chart:
    return base([{"x": at}]).mark_rule(color=INK, strokeDash=[4, 4]).encode(alt.X(field="x", **x))


def tooltip(field: str, position: dict[str, Any]) -> dict[str, Any]:
    form = {"format": position["axis"]["format"]} if position["type"] == "quantitative" else {}
    return {"field": field, "type": position["type"], "title": position["title"] or field} | form


def downsample(count: int) -> Sequence[int]:
    """Evenly spread positions, with the first and the last."""
    return sorted({round(step * (count - 1) / (_MAX_POINTS - 1)) for step in range(_MAX_POINTS)})


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    return float(f"{value:.7g}") if isfinite(value) else None
