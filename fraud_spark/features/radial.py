"""Distances from many rows to a few."""

import numpy as np


def squared_distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = (rows**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return np.maximum(squares - 2 * rows @ centres.T, 0)


def closeness(rows: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    """The radial basis function kernel."""
    return np.exp(-gamma * squared_distances(rows, centres))
