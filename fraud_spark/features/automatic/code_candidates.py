"""Finds the columns that are codes, and the features of them that are worth a try."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa

from fraud_spark.features.preprocessing.target_encoder import FEW_LEVELS
from fraud_spark.inference.transforms.codes import CodeFeature
from fraud_spark.names import LABEL

MAX_CODES, MAX_PAIRED, MAX_GROUPINGS = 12, 5, 3
_MIN_NEIGHBOURS, _MIN_ROWS_OF_NEIGHBOURS = 8, 10
_ROUGH_COUNTS = 2
"""A median chi-square between neighbouring values. Chance gives 0.45."""
_ROUGH_RATES = 4
"""In standard errors of their mean chi-square."""
_LEAST_EXPLAINED = 0.02


def code_candidates(
    sample: pa.RecordBatch,
    numbers: Sequence[str],
    categories: Sequence[str],
    entity_keys: Sequence[str],
    amount: str | None,
) -> dict[str, list[CodeFeature]]:
    """Groups of features that stand or fall together, from a sample of rows to be fitted on.

    An entity gets no rate, which would memorise it.
    """
    label = sample[LABEL].to_numpy()
    numeric = [name for name in numbers if is_code(_floats(sample[name]), label, name == amount)]
    entropy = {name: _entropy(sample[name]) for name in (*entity_keys, *categories, *numeric)}
    varied = sorted((name for name in entropy if entropy[name]), key=lambda name: -entropy[name])
    # A tree can tell a few levels apart without their frequencies.
    many = [name for name in varied if len(sample[name].unique()) > FEW_LEVELS][:MAX_CODES]
    paired = sorted(varied, key=lambda name: name not in entity_keys)[:MAX_PAIRED]
    rated = [name for name in varied if name in numeric and name != amount][:MAX_CODES]
    groups = {
        "how often codes occur": [CodeFeature(statistic="frequency", codes=(n,)) for n in many],
        "how often pairs of codes occur": [
            CodeFeature(statistic="frequency", codes=pair) for pair in combinations(paired, 2)
        ],
        "the bad rates of numeric codes": [
            CodeFeature(statistic="rate", codes=(n,)) for n in rated
        ],
        "the amount against its category's usual": [
            CodeFeature(statistic="to_usual", codes=(name,), of=amount)
            for name in (_groupings(sample, [*categories, *rated], amount) if amount else ())
        ],
    }
    return {title: features for title, features in groups.items() if features}


def is_code(values: np.ndarray, label: np.ndarray, may_have_decimals: bool = False) -> bool:
    """Whether neighbouring values are unlike in how often they occur or how often they are bad.
    Those of a quantity are alike in both."""
    present = ~np.isnan(values)
    distinct, index, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if not (may_have_decimals or np.array_equal(distinct, distinct.round())):
        return False
    bad = np.bincount(index, label[present], len(distinct))
    left = np.flatnonzero(counts[:-1] + counts[1:] >= _MIN_ROWS_OF_NEIGHBOURS)
    if len(left) < _MIN_NEIGHBOURS or _is_smooth(np.log(counts)):
        return False
    n, m = counts[left].astype(float), counts[left + 1].astype(float)
    if np.median((n - m) ** 2 / (n + m)) > _ROUGH_COUNTS:
        return True
    pooled = (bad[left] + bad[left + 1]) / (n + m)
    variance = pooled * (1 - pooled) * (1 / n + 1 / m)
    squares = (bad[left] / n - bad[left + 1] / m)[variance > 0] ** 2 / variance[variance > 0]
    # Capped, so that one true step in a quantity is not enough. Neighbours share a value,
    # which makes the variance 3 and not 2.
    return bool((squares.clip(max=9) - 1).sum() > _ROUGH_RATES * np.sqrt(3 * len(squares)))


def _is_smooth(values: np.ndarray) -> bool:
    """Whether each correlates with the next by over a half, as on the slopes of a distribution."""
    return bool(np.mean(np.diff(values) ** 2) < values.var())


def _floats(column: pa.Array) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def _entropy(column: pa.Array) -> float:
    """Of the values that recur, since no other has a frequency to speak of."""
    counts = column.value_counts().field("counts").to_numpy()
    shares = np.sort(counts[counts > 1]) / len(column)
    return float(-shares @ np.log(shares))


def _groupings(sample: pa.RecordBatch, codes: Sequence[str], amount: str) -> list[str]:
    """The codes that explain most of the variance of the amount's logarithm."""
    sizes = np.log1p(np.abs(_floats(sample[amount]).astype(float)))
    present = ~np.isnan(sizes)
    if not present.any() or not (variance := sizes[present].var()):
        return []
    sizes, explained = sizes[present], {}
    for name in codes:
        index = sample[name].filter(present).dictionary_encode("encode").indices.to_numpy()
        means = np.bincount(index, sizes) / np.bincount(index)
        within = np.sum((sizes - means[index]) ** 2) / max(1, len(sizes) - len(means))
        explained[name] = 1 - within / variance if 2 * len(means) < len(sizes) else 0
    ranked = sorted(codes, key=lambda name: -explained[name])[:MAX_GROUPINGS]
    return [name for name in ranked if explained[name] > _LEAST_EXPLAINED]
