"""The numpy kernels, without Spark."""

from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from fraud_spark.evaluation.metrics.counts import count_by_score
from fraud_spark.evaluation.metrics.evaluate import evaluate_summary
from fraud_spark.evaluation.metrics.summary import merge_summaries, summarise, summarise_all

SCORES = st.one_of(st.sampled_from([0.0, 0.25, 0.5, 1.0]), st.floats(0, 1))
WEIGHTS = st.one_of(st.just(1.0), st.floats(0.01, 50))
ROWS = st.lists(st.tuples(SCORES, st.integers(0, 1), WEIGHTS), min_size=2, max_size=60).filter(
    lambda rows: len({label for _, label, _ in rows}) == 2
)


def measured(score, label, amount=None, weight=None, quantiles=20, seed=0):
    arrays = [None if x is None else np.array(x, float) for x in (score, label, amount, weight)]
    return evaluate_summary({}, summarise_all(count_by_score(*arrays), quantiles), seed)


def column(result, name):
    return [getattr(row, name) for row in result.lift]


def rare_frauds(rows, frauds, seed=0):
    label = (np.arange(rows) < frauds).astype(int)
    return np.random.default_rng(seed).normal(size=rows) + 2.5 * label, label


def exactly(expected):
    return pytest.approx(expected, abs=1e-9, rel=1e-9)


@given(ROWS)
def test_metrics_equal_scikit_learn(rows):
    score, label, weight = map(np.array, zip(*rows, strict=True))
    found = measured(score, label, weight=weight).metrics
    false_rate, true_rate, _ = sk.roc_curve(label, score, sample_weight=weight)
    auc = sk.roc_auc_score(label, score, sample_weight=weight)
    expected = {
        "roc_auc": auc,
        "gini": 2 * auc - 1,
        "ks": max(true_rate - false_rate),
        "average_precision": sk.average_precision_score(label, score, sample_weight=weight),
        "log_loss": sk.log_loss(label, score, sample_weight=weight),
        "brier": sk.brier_score_loss(label, score, sample_weight=weight),
        "rows": weight.sum(),
        "events": weight @ label,
    }
    assert {name: found[name].value for name in expected} == exactly(expected)
    assert all(m.low <= m.value <= m.high for m in found.values() if m.low is not None)


@given(ROWS, st.integers(2, 70))
def test_lift_interpolates_the_gains_curve(rows, quantiles):
    score, label, weight = map(np.array, zip(*rows, strict=True))
    result = measured(score, label, weight=weight, quantiles=quantiles)
    false_rate, true_rate, _ = sk.roc_curve(label, score, sample_weight=weight)
    rate = np.average(label, weights=weight)
    reach = true_rate * rate + false_rate * (1 - rate)
    depth = np.arange(1, quantiles + 1) / quantiles
    captured = np.interp(depth, reach, true_rate)
    assert column(result, "cumulative_lift") == exactly(captured / depth)
    assert column(result, "lift") == exactly(np.diff(captured, prepend=0) * quantiles)
    assert column(result, "ks") == exactly(captured - np.interp(depth, reach, false_rate))
    assert np.mean(column(result, "mean_score")) == exactly(np.average(score, weights=weight))
    for name, top in {"0_1pct": 0.001, "0_5pct": 0.005, "1pct": 0.01}.items():
        caught = np.interp(top, reach, true_rate)
        assert result.metrics[f"capture_top_{name}"].value == exactly(caught)
        assert result.metrics[f"lift_top_{name}"].value == exactly(caught / top)


def test_a_tie_across_quantiles_is_shared_by_count_and_by_amount():
    result = measured([0.9, 0.5, 0.5, 0.1], [1, 1, 0, 0], [100, 20, 60, 20], quantiles=2)
    by_count = (1, 0.5, 2, 1.5, 0.5, 0.9, 0.7, 0.75, 1.5, 1.5, 0.75, 0.75, 0.5)
    lift = 110 / 140 / 0.6
    by_amount = (140, 110, 110 / 140, lift, lift, 110 / 120, 110 / 120, 110 / 120 - 30 / 80)
    assert astuple(result.lift[0])[:-2] == exactly(by_count + by_amount)


def test_missing_and_negative_amounts_put_no_money_at_stake():
    result = measured([4, 3, 2, 1], [1, 0, 1, 0], [np.nan, -5, 30, np.inf], quantiles=2)
    assert column(result, "amount") == [0, 30]
    assert column(result, "amount_lift") == [None, 1]


@pytest.mark.parametrize("amount", [None, [np.nan, np.nan]])
def test_without_amounts_the_amount_columns_are_none(amount):
    assert set(astuple(measured([1, 0], [1, 0], amount).lift[0])[-10:-2]) == {None}


def test_a_constant_score_has_lift_one_and_no_doubt_about_it():
    result = measured([0.3] * 7, [1, 0, 0, 1, 0, 0, 0])
    assert column(result, "lift") == exactly([1] * 20)
    assert astuple(result.metrics["roc_auc"])[:3] == exactly((0.5, 0.5, 0.5))


@pytest.mark.parametrize(("label", "word"), [(0, "good"), (1, "bad")])
def test_one_class_leaves_ranking_metrics_undefined(label, word):
    result = measured([0.5, 0.5], [label, label])
    for name in ("roc_auc", "average_precision", "ks", "gini", "lift_top_1pct"):
        assert result.metrics[name].value is None
        assert f"every row is {word}" in result.metrics[name].note
    assert result.metrics["brier"].value == 0.25
    assert set(column(result, "ks")) == {None}


def test_scores_of_any_size_rank_but_have_no_losses():
    result = measured([1e308, 1e308, 3, 1, -1e308, -1e308], [1, 1, 0, 0, 0, 0], quantiles=3)
    assert column(result, "mean_score") == [1e308, 2, -1e308]
    assert result.metrics["roc_auc"].value == 1
    assert result.metrics["log_loss"].value is None
    assert "needs probabilities" in result.metrics["brier"].note


def test_the_curve_is_bounded_exact_and_holds_the_best_f1():
    score, label = rare_frauds(100_000, 3000)
    curve = measured(score, label).curve
    assert len(curve.threshold) <= 2060
    assert curve.rows[-1] == 100_000
    assert np.count_nonzero(curve.rows <= 1000) > 200
    for at in range(0, len(curve.threshold), 50):
        flagged = score >= curve.threshold[at]
        assert (curve.rows[at], curve.events[at]) == (flagged.sum(), label[flagged].sum())
    precision, recall, thresholds = sk.precision_recall_curve(label, score)
    f1 = precision * recall / (precision + recall)
    assert thresholds[np.argmax(f1)] in curve.threshold


@given(st.sets(st.integers(1, 2999), max_size=6))
def test_ranges_merge_into_the_whole(cuts):
    score, label = rare_frauds(9000, 700)
    counts = count_by_score(score.round(3), label, np.abs(score))
    total = counts.sums.sum(axis=1)
    parts = [
        summarise(counts[first:stop], counts.sums[:, :first].sum(axis=1), total, 20)
        for first, stop in pairwise([0, *sorted(cuts), None])
    ]
    found, whole = merge_summaries(parts[::-1]), summarise_all(counts, 20)
    assert found.points.score.tolist() == whole.points.score.tolist()
    np.testing.assert_allclose(
        np.vstack(astuple(found.quantiles)), np.vstack(astuple(whole.quantiles))
    )
    assert np.hstack(astuple(found)[3:]) == exactly(np.hstack(astuple(whole)[3:]))


def test_the_auc_interval_agrees_with_delong():
    score, label = rare_frauds(50_000, 2000)
    bad, good = np.sort(score[label == 1]), np.sort(score[label == 0])
    error = np.hypot(
        stats.sem(np.searchsorted(good, bad) / len(good)),
        stats.sem(np.searchsorted(bad, good) / len(bad)),
    )
    auc = measured(score, label).metrics["roc_auc"]
    assert auc.high - auc.low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_catching_every_one_of_a_few_frauds_is_not_certainty():
    label = (np.arange(10_000) < 20).astype(int)
    capture = measured(-np.arange(10_000), label).metrics["capture_top_1pct"]
    assert capture.value == exactly(1)
    assert capture.low == pytest.approx(stats.beta.ppf(0.025, 20.5, 0.5), abs=0.03)


def test_intervals_follow_the_seed_and_ignore_the_scale_of_weights():
    score, label = rare_frauds(5000, 75)
    plain = measured(score, label).metrics["roc_auc"]
    heavy = measured(score, label, weight=np.full(5000, 64)).metrics["roc_auc"]
    assert plain == measured(score, label).metrics["roc_auc"]
    assert plain != measured(score, label, seed=1).metrics["roc_auc"]
    assert (heavy.low, heavy.high) == pytest.approx((plain.low, plain.high), abs=0.01)
