"""Observed against expected bad rates, in the score bands that were frozen at training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.curve import Curve
from fraud_spark.inference.bundle.training_profile import ScoreBand
from fraud_spark.names import LABEL, SCORE, WEIGHT

BAND_DEPTHS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
_TIED_SHARE = 0.02
"""A score that this share of the rows tie for is a band of its own."""


@dataclass(frozen=True)
class BandRate:
    """The rates are over the rows whose label is known."""

    band: int
    min_score: float
    rows: int
    unknown: int
    events: int
    observed_rate: float | None
    expected_rate: float | None
    validation_rate: float | None
    alerts: int
    """Among all its rows, so that a period has an alert rate before it has labels."""


def band_rates(
    rows: DataFrame, period: Column, bands: Sequence[ScoreBand], threshold: float
) -> dict[str, list[BandRate]]:
    below = ((F.col(SCORE) < band.min_score).cast("int") for band in bands)
    known = F.col(LABEL).isNotNull()
    weight = F.when(known, F.col(WEIGHT) if WEIGHT in rows.columns else 1)
    counts = rows.groupBy(period, reduce(Column.__add__, below)).agg(
        F.count("*"),
        F.count_if(~known),
        F.count_if(F.col(LABEL) == 1),
        F.count_if(F.col(SCORE) >= threshold),
        *(F.try_divide(F.sum(weight * F.col(name)), F.sum(weight)) for name in (LABEL, SCORE)),
    )
    rates = defaultdict(list)
    for name, position, size, unknown, bad, alerts, observed, expected in sorted(counts.collect()):
        number, band = position + 1, bands[position]
        rate = BandRate(
            number, band.min_score, size, unknown, bad, observed, expected, band.rate, alerts
        )
        rates[name].append(rate)
    return dict(rates)


def score_bands(curve: Curve) -> list[ScoreBand]:
    depths = np.array([*BAND_DEPTHS, 1]) * curve.rows[-1]
    ties = np.flatnonzero(np.diff(curve.rows, prepend=0) >= _TIED_SHARE * curve.rows[-1])
    ends = np.concatenate([np.searchsorted(curve.rows, depths), ties - 1, ties])
    ends = np.unique(ends.clip(0, len(curve.rows) - 1))
    rows, events = (np.diff(counts[ends], prepend=0) for counts in (curve.rows, curve.events))
    lowest = [*curve.threshold[ends[:-1]], 0.0]
    return [
        ScoreBand(
            min_score=low,
            share=size / curve.rows[-1],
            rate=bad / size if curve.events[-1] else None,
        )
        for low, size, bad in zip(lowest, rows, events, strict=True)
    ]
