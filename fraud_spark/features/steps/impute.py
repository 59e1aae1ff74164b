"""Fills gaps, and keeps the fact that there was one."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pyspark.ml.feature import Imputer
from pyspark.sql import DataFrame

from fraud_spark.features.columns import (
    Batch,
    all_quoted,
    categories_of,
    numbers_of,
    with_expressions,
)
from fraud_spark.features.sample import in_one_task
from fraud_spark.features.steps.base import FittedStage, Kernel, Step
from fraud_spark.features.steps.levels import common_levels


class Fills(Kernel):
    kind: Literal["impute"] = "impute"
    numbers: dict[str, float]
    categories: dict[str, str]
    flagged: list[str]

    def apply(self, batch: Batch) -> Batch:
        numbers = {
            name: np.where(np.isnan(values), np.float64(self.numbers[name]), values)
            for name, values in batch.numbers.items()
        }
        for name in self.flagged:
            numbers[f"{name}__missing"] = np.isnan(batch.numbers[name]).astype(float)
        filled = {name: batch.categories[name].fill_null(v) for name, v in self.categories.items()}
        return replace(batch, numbers=numbers, categories=batch.categories | filled)

    def transform(self, rows: DataFrame) -> DataFrame:
        filled = {name: f"coalesce(`{name}`, {fill!r}D)" for name, fill in self.numbers.items()}
        flags = {f"{name}__missing": f"double(`{name}` IS NULL)" for name in self.flagged}
        rows = with_expressions(rows, filled | flags)
        return rows.fillna(dict(self.categories)) if self.categories else rows


class Impute(Step):
    slot = "impute"

    strategy: Literal["mean", "median", "mode"] = "median"
    flags: bool = True
    categories: Literal["own_level", "mode"] = "own_level"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        sample = in_one_task(rows)
        size, *counts = sample.selectExpr(
            *map("count({})".format, ["*", *all_quoted(names)])
        ).collect()[0]
        present = dict(zip(names, counts, strict=True))
        kernel = Fills(
            numbers=dict.fromkeys(names, 0.0)
            | self._fills(sample, [n for n in names if present[n]]),
            categories=_modes(sample) if self.categories == "mode" else {},
            flagged=[name for name in names if self.flags and 0 < present[name] < size],
        )
        return FittedStage(kernel, kernel.transform)

    def _fills(self, sample: DataFrame, names: list[str]) -> dict[str, float]:
        if not names:
            return {}
        doubles = sample.selectExpr(*map("double({0}) AS {0}".format, all_quoted(names)))
        imputer = Imputer(
            strategy=self.strategy, inputCols=names, outputCols=[f"_{n}" for n in names]
        )
        return imputer.fit(doubles).surrogateDF.collect()[0].asDict()


def _modes(sample: DataFrame) -> dict[str, str]:
    levels = common_levels(sample, categories_of(sample), 2, 1)
    real = {name: [row.level for row in rows if row.level.strip()] for name, rows in levels.items()}
    return {name: found[0] for name, found in real.items() if found}
