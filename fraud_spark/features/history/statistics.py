"""What each kind of feature means.

Saved models name these entries, so an entry's meaning never changes: add a new one instead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fraud_spark.features.history import fixed_point
from fraud_spark.features.history.aggregation import (
    COUNT,
    DIGITS,
    LARGEST,
    LATEST,
    MINUS_EARLIEST,
    NO_TIME,
    PRICED,
    Measure,
)
from fraud_spark.features.history.events import Kind

_DAY = 86_400e6


class Quantity(NamedTuple):
    """A number about some events, finished from the moments and one tally for each measure."""

    measures: tuple[Measure, ...]
    finish: Callable[..., np.ndarray]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below == 0, np.nan, below)


def _days(micros: np.ndarray, time: np.ndarray) -> np.ndarray:
    return np.where(time == NO_TIME, np.nan, micros / _DAY)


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

    readings: tuple[Reading, ...]
    formula: Callable[..., np.ndarray] = lambda amount, reading: reading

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
    "count": Statistic((Reading(_COUNT, "seen"),)),
    "sum": Statistic((Reading(_SUM, "seen"),)),
    "mean": Statistic((Reading(_MEAN, "seen"),)),
    "max": Statistic((Reading(_MAX, "seen"),)),
    "amount_to_mean": Statistic((Reading(_MEAN, "earlier"),), _ratio),
    "amount_to_good_mean": Statistic((Reading(_MEAN, "good"),), _ratio),
    "max_to_mean": Statistic(
        (Reading(_MAX, "seen"), Reading(_MEAN, "earlier", whole_lookback=True)),
        lambda amount, largest, usual: _ratio(largest, usual),
    ),
    "days_since_last": Statistic((Reading(_SINCE_LAST, "earlier"),)),
    "days_since_first": Statistic((Reading(_SINCE_FIRST, "earlier"),)),
    "fraud_count": Statistic((Reading(_COUNT, "fraud"),)),
    "fraud_rate": Statistic(
        (Reading(_COUNT, "fraud"), Reading(_COUNT, "good")),
        lambda amount, frauds, goods: _ratio(frauds, frauds + goods),
    ),
    "days_since_first_fraud": Statistic((Reading(_SINCE_FIRST, "fraud"),)),
    "days_since_last_fraud": Statistic((Reading(_SINCE_LAST, "fraud"),)),
    "days_since_last_good": Statistic((Reading(_SINCE_LAST, "good"),)),
    "days_of_fraud_run": Statistic(
        (
            Reading(_SINCE_FIRST, "fraud"),
            Reading(_SINCE_LAST, "fraud"),
            Reading(_SINCE_LAST, "good"),
        ),
        _fraud_run,
    ),
    "fraud_mean_to_good_mean": Statistic(
        (Reading(_MEAN, "fraud"), Reading(_MEAN, "good")),
        lambda amount, fraud, good: _ratio(fraud, good),
    ),
    "meetings": Statistic((Reading(_COUNT, "earlier"),)),
}
