"""Naive Bayes, and the tree-augmented Bayesian network."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor, compress_log_odds

Edges = Sequence[Sequence[float]]


class BayesianNetworkModel(Predictor):
    """`evidence[n][p][b]` is the log-odds of bin b of `columns[n]` where its parent is in bin p."""

    kind: Literal["tables"] = "tables"
    prior: float
    columns: list[int]
    edges: list[list[float]]
    parents: list[int]
    evidence: list[list[list[float]]]

    def load(self) -> Margin:
        terms = self.terms(np.empty(0), True)
        return lambda matrix: compress_log_odds(terms(matrix).sum(axis=1) + self.prior)

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        evidence = np.array(self.evidence)

        def added(matrix: np.ndarray) -> np.ndarray:
            bins, terms = bin_indices(matrix[:, self.columns], self.edges), np.zeros(matrix.shape)
            terms[:, self.columns] = evidence[np.arange(bins.shape[1]), bins[:, self.parents], bins]
            return terms

        return added


def bin_indices(matrix: np.ndarray, edges: Edges) -> np.ndarray:
    """Bin 0 is for missing values."""
    pairs = zip(matrix.T, edges, strict=True)
    return np.array([np.where(np.isnan(v), 0, np.searchsorted(e, v) + 1) for v, e in pairs]).T


class NaiveBayesModel(Predictor):
    """`means` and `variances` have a row for the good class and one for the bad."""

    precision: ClassVar[type] = np.float64

    kind: Literal["gaussians"] = "gaussians"
    prior: float
    means: list[list[float]]
    variances: list[list[float]]

    def load(self) -> Margin:
        return lambda matrix: compress_log_odds(self._evidence(matrix).sum(axis=1) + self.prior)

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda matrix: self._evidence(matrix) - self._evidence(usual)

    def _evidence(self, matrix: np.ndarray) -> np.ndarray:
        good, bad = (
            np.log(variance) + (matrix - mean) ** 2 / variance
            for mean, variance in zip(np.array(self.means), np.array(self.variances), strict=True)
        )
        return (good - bad) / 2
