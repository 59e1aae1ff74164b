"""The solver behind logistic regression, with no Spark."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fraud_spark.features.blocks import Block
from fraud_spark.models.newton import Newton, loss_sums


def table(rows, columns, strength=1.0):
    """Its last four columns are one-hot, so that they add up to the intercept."""
    random = np.random.default_rng(0)
    matrix = random.normal(size=(rows, columns)).astype("float32")
    matrix[:, -4:] = np.eye(4)[random.integers(0, 4, rows)]
    margin = strength * (matrix[:, 0] - matrix[:, 1] + matrix[:, -1] - 2)
    label = (margin > random.logistic(size=rows)).astype("float32")
    return Block(matrix, label, random.integers(1, 4, rows).astype("float32"))


def solve(block, c, l1_ratio=0.0, start=None):
    """The coefficients, and the number of passes."""
    passes = []

    def sums(at):
        passes.append(at)
        return loss_sums(block, at)

    start = np.zeros(block.matrix.shape[1] + 1) if start is None else start
    return Newton(l1_ratio / c, (1 - l1_ratio) / c, 100, 1e-5).minimise(sums, start), len(passes)


def reference(block, c, l1_ratio=0.0):
    solver = "saga" if l1_ratio else "newton-cholesky"
    model = LogisticRegression(C=c, l1_ratio=l1_ratio, solver=solver, tol=1e-7, max_iter=5000)
    model.fit(block.matrix.astype(float), block.label, sample_weight=block.weight)
    return np.r_[model.intercept_, model.coef_[0]]


@pytest.mark.parametrize(("c", "l1_ratio"), [(0.05, 0), (100, 0), (0.01, 0.5), (0.01, 1)])
def test_weighted_rows_give_scikit_learns_coefficients_and_its_zeros(c, l1_ratio):
    block = table(2000, 12)
    found, expected = solve(block, c, l1_ratio)[0], reference(block, c, l1_ratio)
    assert found == pytest.approx(expected, abs=0.003)
    assert (found == 0).tolist() == (expected == 0).tolist()


def test_a_thousand_columns_take_a_few_passes():
    block = table(3000, 1000)
    found, passes = solve(block, 0.05)
    assert found == pytest.approx(reference(block, 0.05), abs=0.003)
    assert passes < 10


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_separable_rows_are_parted_by_finite_coefficients_with_almost_no_penalty(l1_ratio):
    block = table(1000, 8, strength=1e9)
    found, passes = solve(block, 1e9, l1_ratio)
    assert (block.matrix @ found[1:] + found[0] > 0).tolist() == (block.label == 1).tolist()
    assert np.isfinite(found).all()
    assert passes < 100


def test_a_start_from_which_a_full_step_overshoots_still_reaches_the_best_fit():
    block = table(2000, 12)
    found, _ = solve(block, 1, start=np.full(13, 8.0))
    assert found == pytest.approx(reference(block, 1), abs=0.003)
