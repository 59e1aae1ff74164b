"""95% intervals from a Bayesian bootstrap over a few hundred bins of the ranking."""

from collections.abc import Mapping

import numpy as np

from fraud_spark.evaluation.counts import BAD, BAD_SQUARES, GOOD, GOOD_SQUARES, Floats
from fraud_spark.evaluation.curve import landmarks
from fraud_spark.evaluation.summary import TOP_DEPTHS

_REPLICATES = 1000
_RESOLUTION = 100
_TAILS = (0.025, 0.975)


def intervals(
    running: Floats, exact: Mapping[str, float], seed: int
) -> dict[str, tuple[float, float]]:
    """An interval for each ranking measure, given its exact value. Needs both classes."""
    total = running[:, -1]
    good, bad = _bins(running)
    random = np.random.default_rng(seed)
    binned = _measures(good[None], bad[None])
    goods = _redrawn(good, total[GOOD_SQUARES] / total[GOOD], random)
    bads = _redrawn(bad, total[BAD_SQUARES] / total[BAD], random)
    found = {}
    for name, values in _measures(goods, bads).items():
        low, high = np.quantile(values, _TAILS)
        if name == "ks":
            # The largest of many noisy gaps is too large. So the lower end holds the threshold
            # still, and allows for what choosing it gains in a replicate.
            held = _gaps(goods, bads)[:, np.argmax(_gaps(good[None], bad[None]))]
            gain = np.mean(values - held)
            low, high = np.quantile(held, _TAILS[0]) - gain, high - gain
        lost_in_bins = exact[name] - binned[name][0]
        most = np.inf if name.startswith("lift") else 1.0
        found[name] = (
            float(np.clip(low + lost_in_bins, 0, exact[name])),
            float(max(min(high + lost_in_bins, most), exact[name])),
        )
    return found


def _bins(running: Floats) -> tuple[Floats, Floats]:
    """Good and bad rows by bin. Neighbours without events merge, which changes no measure."""
    coarse = running[:, landmarks(running, running[:, -1], _RESOLUTION)]
    has_events = np.diff(coarse[BAD], prepend=0) > 0
    ends_a_bin = has_events | np.append(has_events[1:], True)
    ends_a_bin[0] = True
    good, bad = np.diff(coarse[[GOOD, BAD]][:, ends_a_bin], prepend=0).clip(0)
    return good, bad


def _redrawn(counts: Floats, unit: float, random: np.random.Generator) -> Floats:
    """Replicates of one class, in which `unit` of weight is worth one independent row.

    Half a row at each end is Jeffreys' prior. Without it, a sample in which no fraud happened to
    score low would claim that none ever does.
    """
    shape = counts / unit
    shape[0] += 0.5
    shape[-1] += 0.5
    return random.standard_gamma(shape, (_REPLICATES, len(shape))) * unit


def _gaps(good: Floats, bad: Floats) -> Floats:
    shares = bad / bad.sum(axis=1, keepdims=True) - good / good.sum(axis=1, keepdims=True)
    return shares.cumsum(axis=1)


def _measures(good: Floats, bad: Floats) -> dict[str, Floats]:
    """The measures of each row of bins."""
    good_so_far, bad_so_far = good.cumsum(axis=1), bad.cumsum(axis=1)
    all_good, all_bad = good_so_far[:, -1:], bad_so_far[:, -1:]
    reach = good_so_far + bad_so_far
    measures = {
        "roc_auc": (good / all_good * (bad_so_far - bad / 2) / all_bad).sum(axis=1),
        "average_precision": (bad / all_bad * bad_so_far / reach).sum(axis=1),
        "ks": _gaps(good, bad).max(axis=1),
    }
    for name, depth in TOP_DEPTHS.items():
        edge = depth * reach[:, -1:]
        at = np.arange(len(reach)), (reach >= edge).argmax(axis=1)
        beyond = (reach[at] - edge[:, 0]) / (good[at] + bad[at])
        capture = (bad_so_far[at] - beyond * bad[at]) / all_bad[:, 0]
        measures |= {f"lift_top_{name}": capture / depth, f"capture_top_{name}": capture}
    return measures
