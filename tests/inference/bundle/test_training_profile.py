import numpy as np
import pyarrow as pa
import pytest

from fraud_spark.inference.bundle.training_profile import CategoryProfile


@pytest.mark.parametrize("levels", [3, 900, 1_500, 30_000])
@pytest.mark.parametrize("size", [2_000, 20_000])
def test_fresh_rows_that_have_not_drifted_are_unseen_at_the_rate_of_training(levels, size):
    random = np.random.default_rng(0)
    known, fresh = (pa.array(random.integers(levels, size=n).astype(str)) for n in (size, 100_000))
    profile = CategoryProfile.of(known)
    unseen = np.mean(profile.bins(fresh) == len(profile.levels))
    assert profile.shares[-2] == pytest.approx(unseen, abs=0.025)
    assert sum(profile.shares) == pytest.approx(1)


def test_a_column_that_is_always_empty_has_only_missing_values():
    assert CategoryProfile.of(pa.nulls(5, pa.string())).shares == [0, 1]
