import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from scipy.special import expit

from fraud_spark.evaluation.comparison.paired import bin_edges, compare_with_champion, tally_pairs
from fraud_spark.evaluation.metrics.counts import count_by_score
from fraud_spark.evaluation.metrics.evaluate import evaluate_summary
from fraud_spark.evaluation.metrics.summary import summarise_all
from fraud_spark.names import LABEL, PART, WEIGHT


def rivals(rows=20_000, events=600, seed=0):
    """Two scores that are as good as each other, and agree on most rows."""
    label = (np.arange(rows) < events) * 1
    shared, *own = np.random.default_rng(seed).normal(size=(3, rows))
    return label, *(expit(1.5 * label + shared + 0.3 * noise - 4) for noise in own)


def compared(label, champion, other, weight=None):
    scores = {"champion": champion, "other": other}
    found = {
        name: evaluate_summary(
            {}, summarise_all(count_by_score(score, label, None, weight), 20), 0, coarse=True
        )
        for name, score in scores.items()
    }
    weights = {} if weight is None else {WEIGHT: weight}
    batch = pa.record_batch({PART: ["test"] * len(label), LABEL: label, **scores, **weights})
    cells = tally_pairs(batch, {name: bin_edges(one.curve) for name, one in found.items()})
    return compare_with_champion(cells, found["other"].metrics, found["champion"].metrics, 0)


def test_the_auc_difference_has_the_interval_of_delongs_paired_test():
    label, champion, other = rivals()

    def placements(score, among):
        return np.searchsorted(np.sort(score[among]), score[~among]) / among.sum()

    errors = [
        stats.sem(placements(other, side) - placements(champion, side))
        for side in (label == 0, label == 1)
    ]
    gap = compared(label, champion, other)["roc_auc_vs_champion"]
    assert gap.high - gap.low == pytest.approx(2 * 1.96 * np.hypot(*errors), rel=0.15)


@pytest.mark.parametrize("weight", [None, np.full(20_000, 50.0)])
def test_the_log_loss_difference_is_a_paired_t_test_whatever_the_scale_of_weights(weight):
    label, champion, other = rivals()
    test = stats.ttest_rel(*(-np.log(np.where(label, s, 1 - s)) for s in (other, champion)))
    found = compared(label, champion, other, weight)
    gap = found["log_loss_vs_champion"]
    assert (gap.low, gap.high) == pytest.approx(test.confidence_interval(), abs=1e-6)
    assert found["log_loss_vs_champion_p"].value == pytest.approx(test.pvalue, abs=1e-3)


def test_a_model_does_not_differ_from_itself():
    label, score, _ = rivals(2000, 60)
    assert [metric.value for metric in compared(label, score, score).values()] == [0, 1] * 3


def test_one_class_leaves_only_log_loss_to_compare():
    found = compared(*rivals(500, 0))
    assert "needs both classes" in found["roc_auc_vs_champion_p"].note
    assert found["log_loss_vs_champion"].value is not None
