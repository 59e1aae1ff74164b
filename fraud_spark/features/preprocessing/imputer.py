"""Fills missing values, and adds indicators of where they were."""

from functools import partial
from typing import Literal

from pyspark.ml import feature
from pyspark.sql import DataFrame

from fraud_spark.features.columns import all_quoted, categories_of, numbers_of, with_expressions
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.preprocessing.levels import common_levels
from fraud_spark.features.sample import in_one_task
from fraud_spark.inference.transforms.imputation import ImputerModel


class Imputer(Step):
    slot = "impute"

    strategy: Literal["mean", "median", "mode"] = "median"
    flags: bool = True
    categories: Literal["own_level", "mode"] = "own_level"

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = numbers_of(rows)
        sample = in_one_task(rows)
        aggregates = map("count({})".format, ["*", *all_quoted(names)])
        size, *counts = sample.selectExpr(*aggregates).collect()[0]
        present = dict(zip(names, counts, strict=True))
        model = ImputerModel(
            numbers=dict.fromkeys(names, 0.0)
            | self._fill_values(sample, [n for n in names if present[n]]),
            categories=_modes(sample) if self.categories == "mode" else {},
            flagged=[name for name in names if self.flags and 0 < present[name] < size],
        )
        return FittedStage(model, partial(_impute, model))

    def _fill_values(self, sample: DataFrame, names: list[str]) -> dict[str, float]:
        if not names:
            return {}
        doubles = sample.selectExpr(*map("double({0}) AS {0}".format, all_quoted(names)))
        imputer = feature.Imputer(
            strategy=self.strategy, inputCols=names, outputCols=[f"_{n}" for n in names]
        )
        return imputer.fit(doubles).surrogateDF.collect()[0].asDict()


def _modes(sample: DataFrame) -> dict[str, str]:
    levels = common_levels(sample, categories_of(sample), 2, 1)
    real = {name: [row.level for row in rows if row.level.strip()] for name, rows in levels.items()}
    return {name: ranked[0] for name, ranked in real.items() if ranked}


def _impute(model: ImputerModel, rows: DataFrame) -> DataFrame:
    filled = {name: f"coalesce(`{name}`, {fill!r}D)" for name, fill in model.numbers.items()}
    flags = {f"{name}__missing": f"double(`{name}` IS NULL)" for name in model.flagged}
    rows = with_expressions(rows, filled | flags)
    return rows.fillna(dict(model.categories)) if model.categories else rows
