"""Alert policies and the measures at a threshold, without Spark."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from fraud_spark.config.alerts import AlertsConfig
from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.counts import count_by_score
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import evaluate_at_threshold
from fraud_spark.evaluation.metrics.summary import merge_summaries, summarise, summarise_all
from fraud_spark.evaluation.thresholds.policy import ThresholdPolicy, check_roles

SCORES = st.one_of(st.sampled_from([0.0, 0.15, 0.5, 1.0]), st.floats(0, 1))
WEIGHTS = st.one_of(st.just(1.0), st.floats(0.01, 50))
ROWS = st.lists(st.tuples(SCORES, st.integers(0, 1), WEIGHTS), min_size=1, max_size=40)


def counted(*columns):
    return count_by_score(*(None if x is None else np.array(x, float) for x in columns))


def judged(counts, threshold, **alerts):
    config = Config.checked({"alerts": alerts})
    summary = summarise_all(counts, 20, OperatingPoints(config.alerts.k, (threshold,)))
    return evaluate_at_threshold({}, summary, threshold, config)


def fitted(counts, daily_rows=1, **alerts):
    """In three stretches, as executors would summarise a large ranking."""
    policy, total = ThresholdPolicy(AlertsConfig(**alerts), daily_rows), counts.sums.sum(axis=1)
    focus, step = OperatingPoints(merit=policy.merit), len(counts.score) // 3 + 1
    parts = [
        summarise(counts[at : at + step], counts.sums[:, :at].sum(axis=1), total, 20, focus)
        for at in range(0, len(counts.score), step)
    ]
    return policy.fit(merge_summaries(parts, focus).points)


@pytest.fixture(scope="module")
def many():
    """Far more scores than a curve keeps, riskiest first."""
    random = np.random.default_rng(0)
    score = np.sort(random.beta(0.4, 4, 100_000))[::-1]
    return score, (random.random(score.size) < score) * 1, random.exponential(40, score.size)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(ROWS, SCORES)
def test_metrics_at_a_threshold_equal_scikit_learn(rows, threshold):
    score, label, weight = map(np.array, zip(*rows, strict=True))
    found = judged(counted(score, label, None, weight), threshold).metrics
    pair, how = (label, (score >= threshold) * 1), {"sample_weight": weight}
    tn, fp, fn, tp = sk.confusion_matrix(*pair, labels=[0, 1], **how).ravel()
    rates = {"labels": [0, 1], "zero_division": np.nan, **how}
    (npv, precision), (tnr, recall), *_ = sk.precision_recall_fscore_support(*pair, **rates)
    expected = {
        "true_positives": tp,
        "false_positives": fp,
        "false_negatives": fn,
        "true_negatives": tn,
        "precision": precision,
        "recall": recall,
        "negative_predictive_value": npv,
        "false_omission_rate": 1 - npv,
        "true_negative_rate": tnr,
        "false_positive_rate": 1 - tnr,
        "false_discovery_rate": 1 - precision,
        "false_negative_rate": 1 - recall,
        **{
            name: sk.fbeta_score(*pair, beta=beta, **rates)
            for name, beta in {"f0_5": 0.5, "f1": 1, "f2": 2}.items()
        },
        "accuracy": sk.accuracy_score(*pair, **how),
        "misclassification_rate": sk.zero_one_loss(*pair, **how),
        "mcc": sk.matthews_corrcoef(*pair, **how) if np.ptp(pair, axis=1).all() else np.nan,
        "root_average_squared_error": sk.root_mean_squared_error(label, score, **how),
    }
    for name, value in expected.items():
        if np.isnan(value):
            assert (found[name].value, bool(found[name].note)) == (None, True), name
        else:
            assert found[name].value == pytest.approx(value, abs=1e-9), name


def test_cutoffs_bins_and_tops_are_exact_in_a_long_ranking(many):
    score, label, _ = many
    found = judged(counted(score, label), 0.123, k=7777)
    false_rate, true_rate, _ = sk.roc_curve(label, score, drop_intermediate=False)
    assert found.metrics["alerts"].value == np.count_nonzero(score >= 0.123)
    assert found.metrics["precision_at_k"].value == pytest.approx(label[:7777].mean(), abs=1e-12)
    at_one_percent = true_rate[false_rate <= 0.01].max()
    assert found.metrics["recall_at_1pct_fpr"].value == pytest.approx(at_one_percent, abs=1e-12)
    assert list(found.cutoffs) == pytest.approx(np.linspace(0, 1, 21))
    for cutoff in (0, 0.05, 0.35, 0.7):
        there = {name: metric.value for name, metric in found.cutoffs[cutoff].items()}
        inside = (score >= cutoff) & (score < cutoff + 0.05)
        assert there["f1"] == pytest.approx(sk.f1_score(label, score >= cutoff), abs=1e-12)
        assert there["bin_event_rate"] == pytest.approx(label[inside].mean())
        assert there["bin_mean_score"] == pytest.approx(score[inside].mean())
    assert found.cutoffs[1]["bin_event_rate"].value is None


def test_a_constant_score_finds_its_share_of_events_at_any_depth():
    found = judged(counted([0.2] * 200, [1, 0, 0, 0] * 50), 0.5, k=10).metrics
    assert found["recall_at_1pct_fpr"].value == pytest.approx(0.01)
    assert found["precision_at_k"].value == pytest.approx(0.25)


def test_money_is_caught_missed_and_spent():
    counts = counted([0.9, 0.8, 0.3, 0.1], [1, 0, 1, 0], [100, 70, 40, 5])
    found = judged(counts, 0.8, review_cost=3, loss_share=0.5).metrics
    expected = {"amount_caught": 100, "amount_missed": 40, "review_spend": 6}
    expected |= {"total_cost": 6 + 20, "net_saving": 50 - 6}
    assert {name: found[name].value for name in expected} == expected
    assert judged(counts, 0.8).metrics["total_cost"].note == "needs alerts.review_cost"
    assert judged(counted([1, 0], [1, 0]), 0.8).metrics["amount_caught"].value is None


def test_recall_of_a_few_events_has_jeffreys_interval():
    counts = counted([0.9] * 15 + [0.1] * 1005, [1] * 20 + [0] * 1000)
    recall = judged(counts, 0.5).metrics["recall"]
    assert (recall.low, recall.high) == pytest.approx(
        stats.beta.interval(0.95, 15.5, 5.5), abs=0.02
    )


def test_cumulative_lift_has_the_interval_of_the_top_share(many):
    counts, config = counted(*many[:2]), Config()
    found = evaluate_at_threshold({}, summarise_all(counts, 100), 0.5, config)
    top, first = found.metrics["lift_top_1pct"], found.lift[0]
    assert (first.cumulative_lift_low, first.cumulative_lift_high) == pytest.approx(
        (top.low, top.high)
    )
    assert found.lift[-1].cumulative_lift_low == pytest.approx(1)


def test_each_policy_finds_its_best_threshold_among_all_scores(many):
    score, label, amount = many
    rows, caught = np.arange(1, len(score) + 1), label.cumsum()
    best = [
        ({}, np.argmax(caught / (rows + caught[-1]))),
        ({"per_day": 321, "daily_rows": 5000}, 321 * 20 - 1),
        ({"precision": 0.4}, np.argmax(caught * (caught / rows >= 0.4))),
        (
            {"false_positive_rate": 0.07},
            np.argmax(caught * (rows - caught <= 0.07 * sum(label == 0))),
        ),
        (
            {"lowest_cost": True, "review_cost": 4, "loss_share": 0.6},
            np.argmin(4 * rows - 0.6 * (amount * label).cumsum()),
        ),
    ]
    for settings, place in best:
        assert fitted(counted(*many), **settings) == (score[place], []), settings


@pytest.mark.parametrize(
    ("settings", "threshold", "said"),
    [
        ({"precision": 0.9}, 0.5, "precision: 0.9 on validation rows.*0.667 on 3 alerts"),
        ({"per_day": 1, "daily_rows": 5}, 0.8, "per_day: 1 .*2.0 alerts a day"),
        ({"false_positive_rate": 0.01}, 0.8, "false_positive_rate: 0.01 .*a rate of 0.333"),
        ({"lowest_cost": True, "review_cost": 99}, np.nextafter(0.8, 1), "Expect no alerts"),
        ({}, 0.5, "catches only 2 of"),
    ],
)
def test_a_target_out_of_reach_is_said(settings, threshold, said):
    counts = counted([0.8, 0.8, 0.5, 0.2, 0.1], [1, 0, 1, 0, 0], [10] * 5)
    found, (note,) = fitted(counts, **settings)
    assert found == threshold
    assert re.search(said, note)


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        (lambda: AlertsConfig.checked({"per_day": 5, "precision": 0.5}), "per_day and precision"),
        (lambda: AlertsConfig.checked({"lowest_cost": True}), "needs review_cost"),
        (lambda: AlertsConfig.checked({"precision": 80}), "less than or equal to 1"),
        (
            lambda: check_roles(AlertsConfig(per_day=5), has_time=False, has_amount=True),
            "columns.time",
        ),
        (lambda: fitted(counted([1, 0], [1, 0]), lowest_cost=True, review_cost=1), "at stake"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(attempt, said):
    with pytest.raises(BadInput, match=said):
        attempt()


@pytest.mark.parametrize(
    ("tied", "threshold", "said"),
    [(130, 0.5, []), (400, 0.9, ["80.0 alerts a day"])],
)
def test_a_tie_may_overspend_a_budget_a_little_rather_than_leave_most_unspent(
    tied, threshold, said
):
    score = np.repeat([0.9, 0.5, 0.1], [80, tied, 920 - tied])
    found, notes = fitted(counted(score, score > 0.6), daily_rows=1000, per_day=200)
    assert found == threshold
    assert re.findall(r"[\d.]+ alerts a day", " ".join(notes)) == said
