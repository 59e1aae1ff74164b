"""A sampled column as counts of good and bad rows for each of its values."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fraud_spark.evaluation.metrics.counts import Floats

FOLDS = 5


@dataclass(frozen=True, eq=False)
class SampleLabels:
    """The class and fold of each sampled row, and how many rows one of each class stands for."""

    label: np.ndarray
    fold: np.ndarray
    weights: Floats

    @classmethod
    def of(cls, label: np.ndarray, *, bad: int, good: int, seed: int) -> "SampleLabels":
        """Deal each class evenly into the folds."""
        shuffled = np.random.default_rng(seed).permutation(len(label))
        fold = np.empty(len(label), int)
        fold[shuffled[np.argsort(label[shuffled], kind="stable")]] = np.arange(len(label)) % FOLDS
        return cls(label, fold, np.array([good, bad]) / np.bincount(label))


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """`by_fold[class, fold, level]` counts sampled rows. The level after `values` is "missing"."""

    values: np.ndarray
    by_fold: np.ndarray
    counts: np.ndarray

    @property
    def ordered(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def present(self) -> np.ndarray:
        return self.counts[:, :-1]


def number_levels(column: pa.ChunkedArray, labels: SampleLabels) -> LevelCounts:
    numbers = column.to_numpy().astype(float)
    known = ~np.isnan(numbers)
    values, inverse = np.unique(numbers[known], return_inverse=True)
    codes = np.full(len(numbers), len(values))
    codes[known] = inverse
    return _count_levels(values, codes, labels)


def category_levels(column: pa.ChunkedArray, labels: SampleLabels) -> LevelCounts:
    encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
    values = encoded.dictionary.to_numpy(zero_copy_only=False)
    return _count_levels(values, encoded.indices.fill_null(len(values)).to_numpy(), labels)


def _count_levels(values: np.ndarray, codes: np.ndarray, labels: SampleLabels) -> LevelCounts:
    shape = (2, FOLDS, len(values) + 1)
    cells = np.ravel_multi_index((labels.label, labels.fold, codes), shape)
    by_fold = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    return LevelCounts(values, by_fold, by_fold.sum(axis=1))
