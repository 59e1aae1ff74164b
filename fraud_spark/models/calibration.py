"""Fits the calibration of a model's margin to held-out rows."""

import numpy as np

from fraud_spark.inference.calibration import CalibrationModel, spline_basis

MIN_SLOPE = 0.01
EVENTS_PER_KNOT = 50
MAX_KNOTS = 4
_STIFFNESS = 10.0


def fit_calibration(margin: np.ndarray, rows: np.ndarray, bad: np.ndarray) -> CalibrationModel:
    """Fit to held-out rows, given as counts by margin."""
    from scipy.optimize import minimize
    from scipy.special import expit

    knots = _knots(margin, bad)
    design = np.column_stack([np.ones(len(margin)), *spline_basis(margin, knots)])
    # Neighbouring slopes are drawn together, and weakly towards 1, so few events give a line.
    steps = np.diff(np.eye(len(knots) + 1), axis=0)
    stiffness = _STIFFNESS * steps.T @ steps + np.eye(len(knots) + 1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, offset = design @ weights, weights[1:] - 1
        value = rows @ np.logaddexp(0, log_odds) - bad @ log_odds + offset @ stiffness @ offset / 2
        gradient = design.T @ (rows * expit(log_odds) - bad) + np.r_[0, stiffness @ offset]
        return value, gradient

    start = np.r_[0.0, np.ones(len(knots) + 1)]
    bounds = [(None, None)] + [(MIN_SLOPE, None)] * (len(knots) + 1)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    return CalibrationModel(intercept=best[0], knots=knots, slopes=best[1:].tolist())


def _knots(margin: np.ndarray, bad: np.ndarray) -> list[float]:
    """Margins that part the bad rows evenly."""
    count = int(min(MAX_KNOTS, bad.sum() // EVENTS_PER_KNOT))
    order = np.argsort(margin)
    shares = np.arange(1, count + 1) / (count + 1)
    return np.unique(
        margin[order][np.searchsorted(bad[order].cumsum(), shares * bad.sum())]
    ).tolist()
