"""Turns a model's margin into a probability without changing its ranking.

The map is piecewise linear in log-odds and always rises. Isotonic regression would add ties, and
one straight line does not fit a forest.
"""

import numpy as np
from pydantic import BaseModel, ConfigDict

BINS_PER_UNIT, MARGIN_LIMIT = 100, 30
"""Margins are counted in bins this fine, up to this size."""
MIN_SLOPE = 0.01
EVENTS_PER_BEND = 50
MAX_BENDS = 4
_STIFFNESS = 10.0
_SATURATION = 25.0


class Calibration(BaseModel):
    """`slopes` has one entry more than `bends`. The default is the plain logistic function."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    intercept: float = 0.0
    bends: list[float] = []
    slopes: list[float] = [1.0]

    def probability(self, margin: np.ndarray) -> np.ndarray:
        log_odds = np.full(len(margin), self.intercept)
        for slope, piece in zip(self.slopes, _pieces(margin, self.bends), strict=True):
            log_odds += slope * piece
        # Doubles run out near a probability of 1, so the far ends rise only logarithmically.
        inside = np.clip(log_odds, -_SATURATION, _SATURATION)
        beyond = log_odds - inside
        return 1 / (1 + np.exp(-inside - np.sign(beyond) * np.log1p(np.abs(beyond))))


class Percentiles(BaseModel):
    """For a model that had no labels: the share of its training rows with a lower margin."""

    model_config = ConfigDict(frozen=True, extra="forbid")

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


def calibrate(margin: np.ndarray, rows: np.ndarray, bad: np.ndarray) -> Calibration:
    """Fit to held-out rows, given as counts by margin."""
    from scipy.optimize import minimize
    from scipy.special import expit

    bends = _bends(margin, bad)
    design = np.column_stack([np.ones(len(margin)), *_pieces(margin, bends)])
    # Neighbouring slopes are drawn together, and weakly towards 1, so few events give a line.
    steps = np.diff(np.eye(len(bends) + 1), axis=0)
    stiffness = _STIFFNESS * steps.T @ steps + np.eye(len(bends) + 1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, offset = design @ weights, weights[1:] - 1
        value = rows @ np.logaddexp(0, log_odds) - bad @ log_odds + offset @ stiffness @ offset / 2
        gradient = design.T @ (rows * expit(log_odds) - bad) + np.r_[0, stiffness @ offset]
        return value, gradient

    start = np.r_[0.0, np.ones(len(bends) + 1)]
    bounds = [(None, None)] + [(MIN_SLOPE, None)] * (len(bends) + 1)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return Calibration(intercept=best[0], bends=bends, slopes=best[1:].tolist())


def _bends(margin: np.ndarray, bad: np.ndarray) -> list[float]:
    """Margins that part the bad rows evenly."""
    count = int(min(MAX_BENDS, bad.sum() // EVENTS_PER_BEND))
    order = np.argsort(margin)
    shares = np.arange(1, count + 1) / (count + 1)
    return np.unique(
        margin[order][np.searchsorted(bad[order].cumsum(), shares * bad.sum())]
    ).tolist()


def _pieces(margin: np.ndarray, bends: list[float]) -> list[np.ndarray]:
    """The part of each margin that lies between each pair of bends. They sum to the margin."""
    lows, highs = [-np.inf, *bends], [*bends, np.inf]
    starts = [0.0, *bends]
    pieces = zip(starts, lows, highs, strict=True)
    return [np.clip(margin, low, high) - start for start, low, high in pieces]
