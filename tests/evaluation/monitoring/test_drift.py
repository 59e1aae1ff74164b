"""PSI through the training profile's bins, against the formula on shares counted by hand."""

from collections import Counter
from math import log

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraud_spark.evaluation.metrics.counts import count_by_score
from fraud_spark.evaluation.metrics.evaluate import evaluate_summary
from fraud_spark.evaluation.metrics.summary import summarise_all
from fraud_spark.evaluation.monitoring.bands import score_bands
from fraud_spark.evaluation.monitoring.drift import psi
from fraud_spark.inference.bundle.training_profile import CategoryProfile, NumberProfile

NUMBERS = st.floats(-1e6, 1e6, width=32)


def measured(before, after):
    profile = NumberProfile.of(np.array(before, "float32"))
    stored = NumberProfile.model_validate_json(profile.model_dump_json())
    bins = stored.bins(pa.array(np.array(after, "float32")))
    return psi(
        np.bincount(bins, minlength=len(stored.shares)), np.array(stored.shares), len(before)
    )


def plain(before, after):
    then, now = Counter(before), Counter(after)
    pairs = ((then[value] / len(before), now[value] / len(after)) for value in then)
    return sum((b - a) * log(b / a) for a, b in pairs)


def test_a_flag_that_falls_from_95_to_30_percent_has_a_psi_of_two_and_a_half():
    found = measured([1] * 950 + [0] * 50, [1] * 300 + [0] * 700)
    assert found == pytest.approx(0.65 * log(0.95 / 0.3) + 0.65 * log(0.7 / 0.05))


@given(st.dictionaries(NUMBERS, st.tuples(*[st.integers(1, 3000)] * 2), min_size=2, max_size=10))
def test_flags_and_ties_have_the_psi_of_their_values(counts):
    before, after = (np.repeat(list(counts), own) for own in zip(*counts.values(), strict=True))
    assert measured(before, after) == pytest.approx(plain(before, after), abs=1e-9)


@given(NUMBERS, NUMBERS, st.integers(1, 999))
def test_a_constant_that_moves_either_way_is_seen(constant, other, moved):
    found = measured([constant] * 1000, [other] * moved + [constant] * (1000 - moved))
    share, half_a_row = moved / 1000, 0.0005
    expected = -share * log(1 - share) + (share - half_a_row) * log(share / half_a_row)
    assert found == pytest.approx(0 if other == constant else expected)


@given(st.integers(1000, 9000), st.sampled_from([-1, 1]), st.integers(0, 99))
def test_the_rest_of_a_mostly_zero_column_is_seen_to_move(zeros, sign, seed):
    """Its 900 other values fill nine bins of 100."""
    rest = np.random.default_rng(seed).triangular(0, 900, 900, 3000).astype(int)
    before, after = (np.r_[np.zeros(zeros), sign * (own + 1)] for own in (np.arange(900), rest))
    before_bins, after_bins = ((np.abs(values) - 1) // 100 for values in (before, after))
    assert measured(before, after) == pytest.approx(plain(before_bins, after_bins))


def test_a_large_tie_among_scores_is_a_band_of_its_own():
    scores = np.r_[np.linspace(0.5, 0.9, 300), np.full(9000, 0.2), np.linspace(0.01, 0.1, 700)]
    summary = summarise_all(count_by_score(scores, np.arange(10_000) % 50 == 0), 20)
    curve = evaluate_summary({}, summary, 0, coarse=True).curve
    *_, above, tie, below = score_bands(curve)
    assert (above.min_score, tie.min_score) == (0.5, 0.2)
    assert (tie.share, below.share) == pytest.approx((0.9, 0.07))


def test_levels_that_differ_in_case_are_one_under_the_commonest_spelling():
    profile = CategoryProfile.of(
        pa.array(["WEB"] * 20 + ["Web"] * 30 + ["shop"] * 40 + [None] * 10)
    )
    assert (profile.levels, profile.shares) == (["Web", "shop"], [0.5, 0.4, 0, 0.1])
    assert profile.bins(pa.array(["web", None, "SHOP", "post", "Web"])).tolist() == [0, 3, 1, 2, 0]


def test_a_weighted_profile_is_that_of_the_rows_repeated():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=500), random.integers(4, size=500)
    levels = np.where(values > 0, "up", "down")
    assert NumberProfile.of(values, weights) == NumberProfile.of(values.repeat(weights))
    assert CategoryProfile.of(pa.array(levels), weights).shares[0] == pytest.approx(
        np.average(levels == max(levels, key=list(levels).count), weights=weights)
    )
