"""Puts a fold's margins on the scale of the model that is saved.

That model is fitted after the folds, on more rows and often for more rounds, so its margins are
spread differently, and it has no held-out rows to show how. But each fold's fit and the saved one
have both learned from the fold's fitting rows, and so flatter them alike. The map that matches
their quantiles on those rows carries the fold's held-out margins over too.
"""

from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.profile import weighted_quantiles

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
        return cls(
            *(np.array(weighted_quantiles(own, weights, _SHARES)) for own in (source, target))
        )

    def apply(self, margin: np.ndarray, tie_break: np.ndarray) -> np.ndarray:
        """Rows that tie, as in a tree's leaf, are shared pro rata among the margins they span."""
        mapped = np.interp(margin, self.source, self.target)
        first, stop = (np.searchsorted(self.source, margin, side) for side in ("left", "right"))
        tied = (first < stop) & ~np.isnan(margin)
        low, high = _SHARES[first[tied]], _SHARES[stop[tied] - 1]
        mapped[tied] = self.target[np.searchsorted(_SHARES, low + tie_break[tied] * (high - low))]
        return mapped
