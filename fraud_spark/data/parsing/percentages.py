"""Tells whether a file writes 10.65% as 10.65 or, as spreadsheets and R do, as 0.1065."""

import re
from collections import Counter

from fraud_spark.data.parsing.column_parser import ColumnParser
from fraud_spark.errors import BadInput

_ENOUGH_VALUES = 10
_SMALL_FRACTION = 2
_SURELY_PERCENT = 10


def are_fractions(parser: ColumnParser, name: str, rate: str) -> bool:
    """`rate` is a column of the same file that is never under 1%."""
    written = parser.sample.measures(name)
    sizes = _sizes(written)
    if parser.scan.ingested or not sizes or any("%" in value for value in written):
        return False
    small = [size for size in sizes.elements() if size < _SMALL_FRACTION]
    if len(sizes) >= _ENOUGH_VALUES:
        return len(small) > 0.9 * sizes.total()
    if not small or max(sizes) >= _SURELY_PERCENT:
        return False
    if parser.source.percentages:
        return parser.source.percentages == "fraction"
    if len(under_one := {size < 1 for size in _sizes(parser.sample.measures(rate))}) == 1:
        return under_one.pop()
    raise BadInput(
        f'Column "{parser.scan.original_names[name]}" has values like {small[0]:g}, which may '
        f"mean {small[0]:g}% or {100 * small[0]:g}%, and too few others to tell. Set "
        "`input.percentages` to percent or fraction."
    )


def _sizes(values: Counter[str]) -> Counter[float]:
    """Without zero, which is the same in both forms."""
    sizes = Counter[float]()
    for value, count in values.items():
        match = re.search(r"\d*\.?\d+([eE]-?\d+)?", value.replace(",", "."))
        if match and (size := float(match[0])):
            sizes[size] += count
    return sizes
