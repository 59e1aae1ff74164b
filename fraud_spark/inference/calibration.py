"""Maps from a model's margin to its score. None changes the ranking.

Calibration is piecewise linear in log-odds and always rises. Isotonic regression would add ties,
and one straight line does not fit a forest.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from fraud_spark.inference.bundle.training_profile import weighted_quantiles

BINS_PER_UNIT, MARGIN_LIMIT = 100, 30
"""Margins are counted in bins this fine, up to this size."""
_SATURATION = 25.0


class CalibrationModel(BaseModel, frozen=True, extra="forbid", populate_by_name=True):
    """`slopes` has one entry more than `knots`. The default is the plain logistic function."""

    intercept: float = 0.0
    knots: list[float] = Field([], alias="bends")
    slopes: list[float] = [1.0]

    def log_odds(self, margin: np.ndarray) -> np.ndarray:
        log_odds = np.full(len(margin), self.intercept)
        for slope, piece in zip(self.slopes, spline_basis(margin, self.knots), strict=True):
            log_odds += slope * piece
        return log_odds

    def probability(self, margin: np.ndarray) -> np.ndarray:
        log_odds = self.log_odds(margin)
        # Doubles run out near a probability of 1, so the far ends rise only logarithmically.
        inside = np.clip(log_odds, -_SATURATION, _SATURATION)
        beyond = log_odds - inside
        return 1 / (1 + np.exp(-inside - np.sign(beyond) * np.log1p(np.abs(beyond))))


class Percentiles(BaseModel, frozen=True, extra="forbid"):
    """For a model that had no labels: the share of its training rows with a lower margin."""

    margins: list[float]
    shares: list[float]

    @classmethod
    def of(cls, margin: np.ndarray, rows: np.ndarray) -> "Percentiles":
        """From counts by margin, in rising order."""
        edges = np.append(margin[0] - 0.5 / BINS_PER_UNIT, margin + 0.5 / BINS_PER_UNIT)
        shares = (np.append(0, rows.cumsum()) + 0.5) / (rows.sum() + 1)
        return cls(margins=edges.tolist(), shares=shares.tolist())

    def probability(self, margin: np.ndarray) -> np.ndarray:
        """Beyond the training rows it still rises, so that the oddest rows keep their order."""
        below = np.maximum(self.margins[0] - margin, 0)
        above = np.maximum(margin - self.margins[-1], 0)
        inside = np.interp(margin, self.margins, self.shares)
        return inside / (1 + below) + (1 - inside) * above / (1 + above)


def spline_basis(margin: np.ndarray, knots: list[float]) -> list[np.ndarray]:
    """The part of each margin that lies between each pair of knots. They sum to the margin."""
    lows, highs = [-np.inf, *knots], [*knots, np.inf]
    starts = [0.0, *knots]
    pieces = zip(starts, lows, highs, strict=True)
    return [np.clip(margin, low, high) - start for start, low, high in pieces]


TIE_BREAK = "_tie_break"
"""A column with a draw from 0 up to 1 for each row."""
_SHARES = np.unique(np.r_[np.linspace(1e-9, 1, 400), 1 - np.geomspace(1e-6, 0.2, 400)])
"""Dense at the risky end, where thresholds lie."""


@dataclass(frozen=True, eq=False)
class QuantileMap:
    source: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> "QuantileMap":
        """From two models' margins for the same rows."""
        return cls(*(np.array(weighted_quantiles(m, weights, _SHARES)) for m in (source, target)))

    def apply(self, margin: np.ndarray, tie_break: np.ndarray) -> np.ndarray:
        """Rows that tie, as in a tree's leaf, are shared pro rata among the margins they span."""
        mapped = np.interp(margin, self.source, self.target)
        first, stop = (np.searchsorted(self.source, margin, side) for side in ("left", "right"))
        tied = (first < stop) & ~np.isnan(margin)
        low, high = _SHARES[first[tied]], _SHARES[stop[tied] - 1]
        mapped[tied] = self.target[np.searchsorted(_SHARES, low + tie_break[tied] * (high - low))]
        return mapped
