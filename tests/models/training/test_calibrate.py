import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from fraud_spark.models.calibration import fit_calibration

MARGINS = np.linspace(-8, 4, 200)


@pytest.mark.parametrize("truth", [0.5 * MARGINS - 2, np.minimum(MARGINS, 0.3 * MARGINS) - 1])
def test_recovers_the_true_rate(truth):
    rows = np.full(len(MARGINS), 5000.0)
    found = fit_calibration(MARGINS, rows, rows * expit(truth)).probability(MARGINS)
    np.testing.assert_allclose(found, expit(truth), atol=0.025)
    assert found.mean() == pytest.approx(expit(truth).mean(), rel=1e-4)


@given(
    st.lists(st.integers(0, 100), min_size=12, max_size=12).filter(lambda bad: 0 < sum(bad) < 1200)
)
def test_adds_no_ties_whatever_the_labels_say(bad):
    calibration = fit_calibration(np.arange(-6.0, 6), np.full(12, 100.0), np.array(bad, float))
    found = calibration.probability(np.linspace(-40, 40, 2000))
    assert (np.diff(found) > 0).all()
    assert 0 < found[0] < found[-1] < 1
