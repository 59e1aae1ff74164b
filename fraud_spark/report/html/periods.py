"""Which of the periods that jobs have measured go on one axis."""

import re
from collections.abc import Iterable

import pandas as pd

from fraud_spark.evaluation.metrics.slices import ALL

_GRAINS = (r"\d{4}-\d\d-\d\d", r"\d{4}-\d\d", r"\d{4}-Q\d")


def timeline(periods: Iterable[str]) -> list[str]:
    """Of days, months and quarters, the most numerous that reach the present, in order.

    With none of those, it is the ranges.
    """
    distinct = sorted(set(periods))
    grains = [
        same for grain in _GRAINS if (same := [p for p in distinct if re.fullmatch(grain, p)])
    ]
    if not grains:
        return [period for period in distinct if period != ALL] or distinct
    spans = [[pd.Period(same[-1]).asfreq("D", end) for end in ("start", "end")] for same in grains]
    present = max(start for start, _ in spans)
    return max(
        (same for same, (_, end) in zip(grains, spans, strict=True) if end >= present), key=len
    )
