"""Replaces each level with its bad rate, shrunk towards the overall rate."""

import json

import numpy as np
import pandas as pd
from pydantic import Field
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from fraud_spark.features.columns import categories_of, fit_weight, level_of
from fraud_spark.features.label_slices import FOLDS, PERIODS, fold_of, smoothed_rates
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.preprocessing.levels import common_levels
from fraud_spark.inference.transforms.encoding import TargetEncoderModel
from fraud_spark.names import FITTING, LABEL, SLICE, SLICES_KNOWN
from fraud_spark.runtime.threads import run_both

FEW_LEVELS = 32
"""Up to here a rate only orders the levels, and a tree could have found that order itself."""


class TargetEncoder(Step):
    """In a column of many levels, a training row sees only the labels that `LabelSlices` allows."""

    slot = "encode"
    uses_labels = True

    max_levels: int = Field(10_000, ge=1, le=100_000)
    min_rows: int = Field(5, ge=1)
    smoothing: float = Field(2, gt=0)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = categories_of(rows)
        weight, label = fit_weight(rows), F.col(LABEL)
        by_time = SLICES_KNOWN in rows.columns
        terms = [
            F.when((F.col(SLICE) == k) & rule, weight).otherwise(0.0)
            for rule in (F.lit(True), label == 1)
            for k in range(PERIODS if by_time else FOLDS)
        ]
        sliced, overall = (
            rows.withColumn(SLICE, _slice(rows)),
            F.sum(weight * label) / F.sum(weight),
        )
        prior, common = run_both(
            lambda: rows.agg(overall).collect()[0][0] if names else 0.0,
            lambda: common_levels(sliced, names, self.max_levels, self.min_rows, terms),
        )
        tables = {
            name: {row.key: self._rates(row, by_time, prior) for row in levels}
            for name, levels in common.items()
        }
        whole = {n: {row.level: tables[n][row.key][-1] for row in common[n]} for n in common}
        model = TargetEncoderModel(prior=prior, rates=whole)
        return FittedStage(model, lambda rows: _encode(rows, prior, tables))

    def _rates(self, level: Row, by_time: bool, prior: float) -> list[float]:
        seen, bad = np.reshape(level.sums, (2, -1))
        return smoothed_rates(seen, bad, by_time, prior, self.smoothing).tolist()


def _slice(rows: DataFrame) -> Column:
    return F.col(SLICE) if SLICE in rows.columns else fold_of(rows)


def _encode(rows: DataFrame, prior: float, tables: dict[str, dict[str, list[float]]]) -> DataFrame:
    if not tables:
        return rows
    kept = set(rows.columns) - set(tables)
    own = F.col(SLICES_KNOWN) if SLICES_KNOWN in rows.columns else _slice(rows)
    choice = F.when(F.col(FITTING), own + 1).otherwise(-1)
    encoded = []
    for name, table in tables.items():
        if len(table) <= FEW_LEVELS:
            whole = {level: rates[-1] for level, rates in table.items()}
            lookup = F.from_json(F.lit(json.dumps(whole)), "map<string,double>")
            rate = F.try_element_at(lookup, level_of(name))
        else:
            key, rates = f"_level_{name}", f"_rates_{name}"
            levels = pd.DataFrame({key: list(table), rates: list(table.values())})
            side = rows.sparkSession.createDataFrame(levels)
            rows = rows.join(F.broadcast(side), level_of(name) == F.col(key), "left")
            rate = F.element_at(rates, choice)
        encoded.append(F.coalesce(rate, F.lit(prior)).alias(f"{name}__rate"))
    return rows.select("*", *encoded).drop(*(name for name in rows.columns if name not in kept))
