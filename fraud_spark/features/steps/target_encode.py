"""Replaces each level with its bad rate, shrunk towards the overall rate."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.features.columns import Batch, categories_of, level_of
from fraud_spark.features.steps.base import FittedStage, Kernel, Step
from fraud_spark.features.steps.levels import common_levels
from fraud_spark.names import FITTING, ID, LABEL

FOLDS = 5
FEW_LEVELS = 32
"""Up to here a rate only orders the levels, and a tree could have found that order itself."""


class Rates(Kernel):
    kind: Literal["target_encode"] = "target_encode"
    prior: float
    rates: dict[str, dict[str, float]]

    @cached_property
    def _tables(self) -> dict[str, tuple[pa.Array, np.ndarray]]:
        return {
            name: (pa.array(list(rates), pa.string()), np.array([*rates.values(), self.prior]))
            for name, rates in self.rates.items()
        }

    def apply(self, batch: Batch) -> Batch:
        encoded = {
            f"{name}__rate": rates[batch.positions(name, levels)]
            for name, (levels, rates) in self._tables.items()
        }
        return replace(batch, numbers=batch.numbers | encoded, categories={})


class TargetEncode(Step):
    """In a column of many levels, a training row gets the rate of the other folds' rows."""

    slot = "encode"
    uses_labels = True

    max_levels: int = Field(10_000, ge=1, le=100_000)
    min_rows: int = Field(5, ge=1)
    smoothing: float = Field(2, gt=0)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names = categories_of(rows)
        measures = [
            F.array(*(F.count_if((F.col("_slice") == k) & rule) for k in range(FOLDS))).alias(name)
            for name, rule in (("seen", F.lit(True)), ("bad", F.col(LABEL) == 1))
        ]
        sliced = rows.withColumn("_slice", _fold())
        prior, found = session.together(
            lambda: rows.agg(F.avg(LABEL)).collect()[0][0] if names else 0.0,
            lambda: common_levels(sliced, names, self.max_levels, self.min_rows, *measures),
        )
        tables = {
            name: {row.level: self._rates(row, prior) for row in levels}
            for name, levels in found.items()
        }
        whole = {n: {level: rates[FOLDS] for level, rates in t.items()} for n, t in tables.items()}
        kernel = Rates(prior=prior, rates=whole)
        return FittedStage(kernel, lambda rows: _encoded(rows, kernel, tables))

    def _rates(self, level: Row, prior: float) -> list[float]:
        """The rate without each fold in turn, then with all of them."""
        seen, bad = (sum(counts) - np.array([*counts, 0]) for counts in (level.seen, level.bad))
        return ((bad + self.smoothing) / (seen + self.smoothing / prior)).tolist()


def _fold() -> Column:
    return F.pmod(F.xxhash64(F.lit("target_encode"), ID), F.lit(FOLDS)).cast("int")


def _encoded(
    rows: DataFrame, kernel: Rates, tables: dict[str, dict[str, list[float]]]
) -> DataFrame:
    if not tables:
        return rows
    kept = set(rows.columns) - set(tables)
    choice = F.when(F.col(FITTING), _fold()).otherwise(FOLDS)
    encoded = []
    for name, table in tables.items():
        if len(table) <= FEW_LEVELS:
            lookup = F.from_json(F.lit(json.dumps(kernel.rates[name])), "map<string,double>")
            rate = F.try_element_at(lookup, level_of(name))
        else:
            key, rates = f"_level_{name}", f"_rates_{name}"
            levels = pd.DataFrame({key: list(table), rates: list(table.values())})
            side = rows.sparkSession.createDataFrame(levels)
            rows = rows.join(F.broadcast(side), level_of(name) == F.col(key), "left")
            rate = F.col(rates)[choice]
        encoded.append(F.coalesce(rate, F.lit(kernel.prior)).alias(f"{name}__rate"))
    return rows.select("*", *encoded).drop(*(name for name in rows.columns if name not in kept))
