"""Penalised logistic regression by Newton's method, from sums that add up over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fraud_spark.features.blocks import Block

Sums = Callable[[np.ndarray], np.ndarray]
"""From coefficients, the intercept first, to the `loss_sums` of all the rows."""
_DAMPING = 1e-6
"""One-hot columns make the Hessian singular, and it is summed in single precision."""
_SMALL_STEP = 1.0
"""In log-odds. Within it the quadratic holds well enough for a last step to go unchecked."""
_LARGEST_STEP = 10.0


def loss_sums(block: Block, coefficients: np.ndarray) -> np.ndarray:
    """The weighted log loss, then its gradient, then the upper triangle of its Hessian."""
    rows = np.ones((len(block.label), len(coefficients)), np.float32, "F")
    rows[:, 1:] = block.matrix
    margin = np.einsum("ij,j->i", rows, coefficients)
    if_good, if_bad = np.logaddexp(0, margin), np.logaddexp(0, -margin)
    loss = block.weight @ np.where(block.label == 1, if_bad, if_good)
    residual = np.where(block.label == 1, -np.exp(-if_good), np.exp(-if_bad))
    gradient = np.einsum("ij,i->j", rows, block.weight * residual)
    # The floor keeps subnormal numbers, which are a hundred times slower, out of the product.
    curvature = block.weight * np.exp(-np.minimum(if_good + if_bad, 40))
    rows *= np.sqrt(curvature).astype(np.float32)[:, None]
    return np.concatenate([[loss], gradient, (rows.T @ rows)[np.triu_indices(len(coefficients))]])


@dataclass(frozen=True)
class Newton:
    """Minimises the loss plus `l1` times the coefficients' sizes and `l2` times half their squares.

    The intercept is not penalised. It stops after `max_iter` calls for sums, or once less than
    `tol` of the objective is left to gain.
    """

    l1: float
    l2: float
    max_iter: int
    tol: float

    def minimise(self, sums_at: Sums, start: np.ndarray) -> np.ndarray:
        best, lowest, last_gain, step = start, np.inf, 0.0, np.zeros(len(start))
        for _ in range(self.max_iter):
            tried = best + step
            sums = sums_at(tried)
            if not (objective := sums[0] + self._penalty(tried)) < lowest:
                step, last_gain = step / 4, 0.0
                continue
            best, lowest = tried, objective
            step, gain = self._step(best, sums)
            size, enough = np.abs(step).max(), self.tol * max(objective, 1)
            # Gains fall ever faster, so the last ratio bounds what this step leaves.
            if size < _SMALL_STEP and gain * gain <= enough * max(gain, last_gain):
                return best + step
            if gain <= enough:
                return best
            step, last_gain = step * min(1, _LARGEST_STEP / size), gain
        return best + step if np.abs(step).max() < _SMALL_STEP else best

    def _penalty(self, coefficients: np.ndarray) -> float:
        slopes = coefficients[1:]
        return float(self.l1 * np.abs(slopes).sum() + self.l2 * slopes @ slopes / 2)

    def _step(self, at: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, float]:
        """To the lowest point of the quadratic and the penalty, and how much lower that is."""
        width = len(at)
        penalised, upper = np.arange(width) > 0, np.zeros((width, width))
        upper[np.triu_indices(width)] = sums[width + 1 :]
        hessian = upper + np.triu(upper, 1).T
        hessian += np.diag(self.l2 * penalised + _DAMPING * (upper.diagonal() + _DAMPING))
        gradient, l1 = sums[1 : width + 1] + self.l2 * penalised * at, self.l1 * penalised
        if self.l1:
            step = _lasso(hessian, gradient, l1, at) - at
        else:
            step = np.linalg.solve(hessian, -gradient)
        change = step @ (gradient + hessian @ step / 2) + l1 @ (np.abs(at + step) - np.abs(at))
        return step, max(0.0, -change)


def _lasso(hessian: np.ndarray, gradient: np.ndarray, l1: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Each coefficient is a positive less a negative part, so that bounds give exact zeros."""
    from scipy.optimize import Bounds, minimize

    unit = 1 / np.sqrt(hessian.diagonal() + l1)

    def quadratic(parts: np.ndarray) -> tuple[float, np.ndarray]:
        up, down = parts.reshape(2, -1) * unit
        step = up - down - at
        slope = gradient + hessian @ step
        value = step @ (gradient + slope) / 2 + l1 @ (up + down - np.abs(at))
        return value, np.concatenate([(l1 + slope) * unit, (l1 - slope) * unit])

    start = np.maximum(np.concatenate([at / unit, -at / unit]), 0)
    parts = minimize(quadratic, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), tol=1e-8).x
    up, down = parts.reshape(2, -1) * unit
    return up - down
