"""What each kind of feature means.

Saved models name these entries, so an entry's meaning never changes: add a new one instead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fraud_spark.features.history import fixed_point
from fraud_spark.features.history.aggregation import NO_TIME
from fraud_spark.features.history.fixed_point import PLACES, SQUARE_PLACES
from fraud_spark.features.history.scopes import Kind, Measure

_DAY = 86_400e6


class Quantity(NamedTuple):
    """A number about some events, finished from the times and one tally for each measure."""

    measures: tuple[Measure, ...]
    finish: Callable[..., np.ndarray]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below == 0, np.nan, below)


def _days(micros: np.ndarray, time: np.ndarray) -> np.ndarray:
    return np.where(time == NO_TIME, np.nan, micros / _DAY)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def _deviation(at: np.ndarray, count: np.ndarray, *digits: np.ndarray) -> np.ndarray:
    """Of a sample, as in Spark. What is within the rounding of the squares is no spread."""
    total = fixed_point.join(digits[: len(PLACES)])
    squares = fixed_point.join(digits[len(PLACES) :], SQUARE_PLACES)
    spread = squares - _ratio(total**2, count)
    return np.sqrt(_ratio(np.where(spread <= _ROUNDING * squares, 0, spread), count - 1))


_ROUNDING = 2e-15
_PRESENT = Measure("present")
_DIGITS = tuple(Measure("sum", part) for part in range(len(PLACES)))
_SQUARES = tuple(Measure("squares", part) for part in range(len(SQUARE_PLACES)))

_COUNT = Quantity((Measure("count"),), lambda at, count: count)
_SUM = Quantity(_DIGITS, lambda at, *digits: fixed_point.join(digits))
_MEAN = Quantity((_PRESENT, *_DIGITS), lambda at, n, *digits: _ratio(fixed_point.join(digits), n))
_STD = Quantity((_PRESENT, *_DIGITS, *_SQUARES), _deviation)
_MAX = Quantity((Measure("max"),), lambda at, largest: _finite(largest))
_MIN = Quantity((Measure("minus_min"),), lambda at, minus: _finite(0.0 - minus))
_LAST = Quantity((Measure("last"),), lambda at, last: _finite(last[:, 0].imag))
_SINCE_LAST = Quantity((Measure("latest"),), lambda at, time: _days(at - time, time))
_SINCE_FIRST = Quantity((Measure("minus_earliest"),), lambda at, minus: _days(at + minus, minus))


class Reading(NamedTuple):
    """A quantity over the feature's window, or over the whole look-back."""

    quantity: Quantity
    kind: Kind
    whole_lookback: bool = False


class Statistic(NamedTuple):
    """`formula` takes the row's own value, if it is used, and then each reading."""

    readings: tuple[Reading, ...]
    formula: Callable[..., np.ndarray] = lambda reading: reading
    uses_own_value: bool = False

    @property
    def reads_values(self) -> bool:
        """Those of the feature's column, which is the amount unless it names another."""
        return any(m.reads_values for reading in self.readings for m in reading.quantity.measures)


def _fraud_run(
    first_fraud: np.ndarray, last_fraud: np.ndarray, last_good: np.ndarray
) -> np.ndarray:
    """A compromise lasts a while, so it matters whether one is under way, and since when."""
    under_way = ~np.isnan(last_fraud) & ~(last_good <= last_fraud)
    return np.where(under_way, np.fmin(first_fraud, last_good), 0)


STATISTICS = {
    "count": Statistic((Reading(_COUNT, "seen"),)),
    "sum": Statistic((Reading(_SUM, "seen"),)),
    "mean": Statistic((Reading(_MEAN, "seen"),)),
    "max": Statistic((Reading(_MAX, "seen"),)),
    "min": Statistic((Reading(_MIN, "seen"),)),
    "std": Statistic((Reading(_STD, "seen"),)),
    "distinct": Statistic((Reading(_COUNT, "distinct"),)),
    "last": Statistic((Reading(_LAST, "earlier"),)),
    "amount_to_mean": Statistic((Reading(_MEAN, "earlier"),), _ratio, uses_own_value=True),
    "amount_to_good_mean": Statistic((Reading(_MEAN, "good"),), _ratio, uses_own_value=True),
    "max_to_mean": Statistic(
        (Reading(_MAX, "seen"), Reading(_MEAN, "earlier", whole_lookback=True)),
        _ratio,
    ),
    "days_since_last": Statistic((Reading(_SINCE_LAST, "earlier"),)),
    "days_since_first": Statistic((Reading(_SINCE_FIRST, "earlier"),)),
    "fraud_count": Statistic((Reading(_COUNT, "fraud"),)),
    "fraud_rate": Statistic(
        (Reading(_COUNT, "fraud"), Reading(_COUNT, "good")),
        lambda frauds, goods: _ratio(frauds, frauds + goods),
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
        _ratio,
    ),
    "meetings": Statistic((Reading(_COUNT, "earlier"),)),
}
