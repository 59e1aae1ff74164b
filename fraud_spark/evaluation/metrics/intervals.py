"""95% intervals from a Bayesian bootstrap over a few hundred bins of the ranking."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fraud_spark.evaluation.metrics.counts import BAD, BAD_SQUARES, GOOD, GOOD_SQUARES, Floats
from fraud_spark.evaluation.metrics.curve import LOW_FALSE_RATE, thin_curve
from fraud_spark.evaluation.metrics.summary import TOP_DEPTHS

REPLICATES = 1000
TAILS = (0.025, 0.975)
_RESOLUTION = 100
_ROUNDING = 1e-12
_COARSER = 3
"""There may be hundreds of slices, so each gets this many times fewer replicates and bins."""


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Good and bad rows by bin: as observed in the first row, and a replicate in each other."""

    good: Floats
    bad: Floats

    @classmethod
    def of(cls, running: Floats, seed: int, coarse: bool = False) -> "Bootstrap":
        """Needs both classes."""
        total, random = running[:, -1], np.random.default_rng(seed)
        fewer = _COARSER if coarse else 1
        good, bad = _bins(running, _RESOLUTION // fewer)
        return cls(
            _resample(good, total[GOOD_SQUARES] / total[GOOD], REPLICATES // fewer, random),
            _resample(bad, total[BAD_SQUARES] / total[BAD], REPLICATES // fewer, random),
        )

    def intervals(self, exact: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """An interval for each ranking metric, given its exact value."""
        distances, intervals = _ks_curve(self.good, self.bad), {}
        for name, values in (self._metrics() | {"ks": distances.max(axis=1)}).items():
            low, high = np.quantile(values[1:], TAILS)
            if name == "ks":
                # The largest of many noisy distances is too large. So the lower end holds the
                # threshold still, and allows for what choosing it gains in a replicate.
                fixed = distances[1:, np.argmax(distances[0])]
                gain = np.mean(values[1:] - fixed)
                low, high = np.quantile(fixed, TAILS[0]) - gain, high - gain
            lost_in_bins = exact[name] - values[0]
            ceiling = np.inf if name.startswith("lift") else 1.0
            intervals[name] = (
                float(np.clip(low + lost_in_bins, 0, exact[name])),
                float(max(min(high + lost_in_bins, ceiling), exact[name])),
            )
        return intervals

    def capture_intervals(self, depths: Floats, exact: Floats) -> Floats:
        """The low and the high end of the share of all events down to each depth."""
        captures = _capture(self.good + self.bad, self.bad, depths)
        low, high = np.quantile(captures[1:], TAILS, axis=0) + exact - captures[0]
        return np.array([low.clip(0, exact), np.maximum(high.clip(max=1), exact)])

    def _metrics(self) -> dict[str, Floats]:
        good, bad = self.good, self.bad
        metrics = ranking_metrics(good, bad)
        metrics["recall_at_1pct_fpr"] = _capture(good, bad, np.array([LOW_FALSE_RATE]))[:, 0]
        captures = _capture(good + bad, bad, np.array(list(TOP_DEPTHS.values())))
        for (name, depth), capture in zip(TOP_DEPTHS.items(), captures.T, strict=True):
            metrics |= {f"lift_top_{name}": capture / depth, f"capture_top_{name}": capture}
        return metrics


def ranking_metrics(good: Floats, bad: Floats) -> dict[str, Floats]:
    """Of each row of bins."""
    good_so_far, bad_so_far = good.cumsum(axis=1), bad.cumsum(axis=1)
    all_good, all_bad = good_so_far[:, -1], bad_so_far[:, -1]
    reach = np.maximum(good_so_far + bad_so_far, np.finfo(float).tiny)
    return {
        "roc_auc": (good * (bad_so_far - bad / 2)).sum(axis=1) / all_good / all_bad,
        "average_precision": (bad * bad_so_far / reach).sum(axis=1) / all_bad,
    }


def _bins(running: Floats, resolution: int) -> tuple[Floats, Floats]:
    """Good and bad rows by bin. Neighbours without events merge, which changes no metric."""
    coarse = running[:, thin_curve(running, running[:, -1], resolution)]
    has_events = np.diff(coarse[BAD], prepend=0) > _ROUNDING * coarse[BAD, -1]
    ends_a_bin = has_events | np.append(has_events[1:], True)
    ends_a_bin[0] = True
    good, bad = np.diff(coarse[[GOOD, BAD]][:, ends_a_bin], prepend=0).clip(0)
    return good, bad


def _resample(counts: Floats, unit: float, times: int, random: np.random.Generator) -> Floats:
    """One class and its replicates, in which `unit` of weight is worth one independent row.

    Half a row at each end is Jeffreys' prior. Without it, a sample in which no fraud happened to
    score low would claim that none ever does.
    """
    # The draws branch on a shape of exactly 0 or 1, which the order of a sum must not decide.
    shape = (counts / unit).round(6)
    shape[0] += 0.5
    shape[-1] += 0.5
    return np.vstack([counts, random.standard_gamma(shape, (times, len(shape))) * unit])


def _ks_curve(good: Floats, bad: Floats) -> Floats:
    shares = bad / bad.sum(axis=1, keepdims=True) - good / good.sum(axis=1, keepdims=True)
    return shares.cumsum(axis=1)


def _capture(passed: Floats, bad: Floats, shares: Floats) -> Floats:
    """For each row of bins, the share of `bad` that is reached with each share of `passed`."""
    # Rows are laid end to end, two apart, so that one interpolation serves them all.
    offsets = 2.0 * np.arange(len(bad))[:, None]
    along, up = (np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))) for counts in (passed, bad))
    along, up = along / along[:, -1:] + offsets, up / up[:, -1:]
    return np.interp(shares + offsets, along.ravel(), up.ravel())


def wilson(rate: float, rows: float, z: float) -> tuple[float, float]:
    centre, reach = rows * rate + z**2 / 2, z * (rows * rate * (1 - rate) + z**2 / 4) ** 0.5
    return max(0, centre - reach) / (rows + z**2), (centre + reach) / (rows + z**2)
