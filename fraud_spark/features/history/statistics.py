"""What each kind of feature means.

Saved models name these entries, so an entry's meaning never changes: add a new one instead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fraud_spark.features.history import fixed_point
from fraud_spark.features.history.events import Kind
from fraud_spark.features.history.tallies import (
    COUNT,
    DIGITS,
    LARGEST,
    LATEST,
    MINUS_EARLIEST,
    NO_TIME,
    PRICED,
    Measure,
)

_DAY = 86_400e6


class Quantity(NamedTuple):
    """A figure about some events, finished from the moments and one tally for each measure."""

    measures: tuple[Measure, ...]
    finish: Callable[..., np.ndarray]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below == 0, np.nan, below)


def _days(micros: np.ndarray, found: np.ndarray) -> np.ndarray:
    return np.where(found == NO_TIME, np.nan, micros / _DAY)


_COUNT = Quantity((COUNT,), lambda at, count: count)
_SUM = Quantity(DIGITS, lambda at, *digits: fixed_point.join(*digits))
_MEAN = Quantity((PRICED, *DIGITS), lambda at, n, *digits: _ratio(fixed_point.join(*digits), n))
_MAX = Quantity((LARGEST,), lambda at, largest: np.where(largest == -np.inf, np.nan, largest))
_SINCE_LAST = Quantity((LATEST,), lambda at, time: _days(at - time, time))
_SINCE_FIRST = Quantity((MINUS_EARLIEST,), lambda at, minus: _days(at + minus, minus))


class Reading(NamedTuple):
    """A quantity over the feature's window, or over the whole look-back."""

    quantity: Quantity
    kind: Kind
    whole_lookback: bool = False


class Statistic(NamedTuple):
    """`formula` takes the row's own amount, then each reading."""

    phrase: str
    readings: tuple[Reading, ...]
    formula: Callable[..., np.ndarray] = lambda amount, reading: reading

    @property
    def uses_labels(self) -> bool:
        return any(reading.kind in ("fraud", "good") for reading in self.readings)

    @property
    def uses_amount(self) -> bool:
        return any(reading.quantity in (_SUM, _MEAN, _MAX) for reading in self.readings)


def _fraud_run(
    amount: np.ndarray, first_fraud: np.ndarray, last_fraud: np.ndarray, last_good: np.ndarray
) -> np.ndarray:
    """A compromise lasts a while, so it matters whether one is under way, and since when."""
    under_way = ~np.isnan(last_fraud) & ~(last_good <= last_fraud)
    return np.where(under_way, np.fmin(first_fraud, last_good), 0)


STATISTICS = {
    "count": Statistic("this {entity}'s {window} number of events", (Reading(_COUNT, "seen"),)),
    "sum": Statistic("this {entity}'s {window} total amount", (Reading(_SUM, "seen"),)),
    "mean": Statistic("this {entity}'s {window} mean amount", (Reading(_MEAN, "seen"),)),
    "max": Statistic("this {entity}'s {window} largest amount", (Reading(_MAX, "seen"),)),
    "amount_to_mean": Statistic(
        "amount against this {entity}'s {window} mean", (Reading(_MEAN, "earlier"),), _ratio
    ),
    "amount_to_good_mean": Statistic(
        "amount against this {entity}'s mean of known good events",
        (Reading(_MEAN, "good"),),
        _ratio,
    ),
    "max_to_mean": Statistic(
        "this {entity}'s {window} largest amount against its usual amount",
        (Reading(_MAX, "seen"), Reading(_MEAN, "earlier", whole_lookback=True)),
        lambda amount, largest, usual: _ratio(largest, usual),
    ),
    "days_since_last": Statistic(
        "days since this {entity}'s last event", (Reading(_SINCE_LAST, "earlier"),)
    ),
    "days_since_first": Statistic(
        "days since this {entity}'s first event in the look-back",
        (Reading(_SINCE_FIRST, "earlier"),),
    ),
    "fraud_count": Statistic(
        "this {entity}'s {window} number of newly known frauds", (Reading(_COUNT, "fraud"),)
    ),
    "fraud_rate": Statistic(
        "this {entity}'s {window} fraud rate among newly known labels",
        (Reading(_COUNT, "fraud"), Reading(_COUNT, "good")),
        lambda amount, frauds, goods: _ratio(frauds, frauds + goods),
    ),
    "days_since_first_fraud": Statistic(
        "days since this {entity}'s first known fraud in the look-back",
        (Reading(_SINCE_FIRST, "fraud"),),
    ),
    "days_since_last_fraud": Statistic(
        "days since this {entity}'s last known fraud", (Reading(_SINCE_LAST, "fraud"),)
    ),
    "days_since_last_good": Statistic(
        "days since this {entity}'s last known good event", (Reading(_SINCE_LAST, "good"),)
    ),
    "days_of_fraud_run": Statistic(
        "days for which this {entity}'s known events have all been frauds",
        (
            Reading(_SINCE_FIRST, "fraud"),
            Reading(_SINCE_LAST, "fraud"),
            Reading(_SINCE_LAST, "good"),
        ),
        _fraud_run,
    ),
    "fraud_mean_to_good_mean": Statistic(
        "this {entity}'s mean amount of known frauds against that of known good events",
        (Reading(_MEAN, "fraud"), Reading(_MEAN, "good")),
        lambda amount, fraud, good: _ratio(fraud, good),
    ),
    "meetings": Statistic(
        "number of earlier events between this {entity}", (Reading(_COUNT, "earlier"),)
    ),
}
