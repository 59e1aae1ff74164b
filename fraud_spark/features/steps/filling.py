"""What the imputers that predict a gap from the rest of its row have in common."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import Batch, numbers_of
from fraud_spark.features.in_tasks import applied
from fraud_spark.features.steps.base import FittedStage, Kernel, Step

REACH = 10.0
"""A value further than this many standard deviations from the median predicts as if it were not."""


class Filler(Kernel):
    """Works on standardised columns, in which the median is 0."""

    columns: list[str]
    medians: list[float]
    spreads: list[float]
    flagged: list[str]

    @abstractmethod
    def completed(self, standard: np.ndarray) -> np.ndarray:
        """Rows with gaps, without them. A row's result must not depend on the other rows."""

    def apply(self, batch: Batch) -> Batch:
        if not self.columns:
            return batch
        values = np.array([batch.numbers[name] for name in self.columns], float).T
        gaps = np.isnan(values)
        if (gappy := gaps.any(axis=1)).any():
            medians, spreads = np.array(self.medians), np.array(self.spreads)
            guessed = self.completed(((values[gappy] - medians) / spreads).clip(-REACH, REACH))
            values[gappy] = np.where(gaps[gappy], guessed * spreads + medians, values[gappy])
        flags = {f"{n}__missing": np.isnan(batch.numbers[n]).astype(float) for n in self.flagged}
        return replace(batch, numbers=dict(zip(self.columns, values.T, strict=True)) | flags)


class Filling(Step):
    slot = "impute"

    flags: bool = True

    @abstractmethod
    def filler(self, standard: np.ndarray, seed: int, **shared: Any) -> Filler: ...

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        kernel = self.learned(
            names, sample_of(rows, names).matrix if names else np.empty((1, 0)), seed
        )
        return FittedStage(kernel, partial(applied, apply=kernel.apply))

    def learned(self, names: list[str], sample: np.ndarray, seed: int) -> Filler:
        gaps = np.isnan(sample)
        values = np.where(gaps.all(axis=0), 0, sample.astype(float))
        medians, spreads = np.nanmedian(values, axis=0), np.nanstd(values, axis=0)
        spreads[spreads == 0] = 1
        partly = gaps.any(axis=0) & ~gaps.all(axis=0)
        return self.filler(
            ((values - medians) / spreads).clip(-REACH, REACH),
            seed,
            columns=names,
            medians=medians.tolist(),
            spreads=spreads.tolist(),
            flagged=[name for name, some in zip(names, partly, strict=True) if some and self.flags],
        )
