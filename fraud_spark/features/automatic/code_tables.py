"""Learns the tables of code features from a bounded sample, and gives rows their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import FloatType, StructField, StructType

from fraud_spark.features.columns import all_quoted, categories_of
from fraud_spark.features.label_slices import FOLDS, PERIODS, smoothed_rates
from fraud_spark.features.preprocessing.target_encoder import FEW_LEVELS, TargetEncoder
from fraud_spark.features.sample import collect_batch, hash_uniform, sort_by_hash
from fraud_spark.inference.transforms.batch import MISSING_LEVEL, FeatureBatch, casefold
from fraud_spark.inference.transforms.codes import (
    CodeFeature,
    CodeFeaturesModel,
    CodeTable,
    as_codes,
    code_positions,
    combined,
    sorted_positions,
)
from fraud_spark.names import FITTING, LABEL, SLICE, SLICES_KNOWN, WEIGHT

MAX_ROWS, MAX_CELLS = 500_000, 8_000_000
MAX_LEVELS = 20_000
COUNTED = "_counted"
"""True for the rows that the tables are learned from."""
_RATES = TargetEncoder()
_MIN_ROWS = {"frequency": 2, "rate": _RATES.min_rows, "to_usual": 20}
"""A level met once may be a person's name or number, and stays out of the bundle."""


@dataclass(frozen=True)
class CodePlan:
    features: tuple[CodeFeature, ...] = ()
    hidden: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(n for f in self.features for n in (*f.codes, *f.sources)))

    @staticmethod
    def draw(seed: int) -> Column:
        """Regardless of class, for how many rows stand for a count would give their labels away."""
        return hash_uniform(seed, "codes")

    def share(self, size: int) -> float:
        """Of so many rows, those whose draw is below this are counted."""
        return min(MAX_ROWS, MAX_CELLS // len(self.inputs)) / size

    def collect(self, rows: DataFrame, beside: Sequence[str] = ()) -> pa.RecordBatch:
        internal = [name for name in (LABEL, WEIGHT, SLICE, SLICES_KNOWN) if name in rows.columns]
        texts = [name for name in categories_of(rows) if name in self.inputs]
        return collect_batch(sort_by_hash(rows, 1), [*self.inputs, *internal, *beside], texts)


@dataclass(frozen=True, eq=False)
class CodeEncoder:
    """The saved tables, and what keeps a training row's own count and label out of its values."""

    model: CodeFeaturesModel
    rates: dict[str, np.ndarray]
    """For each key and then for any other, the rate that each slice's rows see."""
    min_rows: dict[str, int]
    """Of a key in each table."""

    @classmethod
    def learn(cls, plan: CodePlan, rows: pa.RecordBatch) -> "CodeEncoder":
        batch = _as_features(rows)
        codes = dict.fromkeys(name for feature in plan.features for name in feature.codes)
        untabled = CodeFeaturesModel(
            texts={n: _common_texts(rows[n]) for n in codes if n in batch.categories},
            numbers={n: _common_numbers(batch.numbers[n]) for n in codes if n in batch.numbers},
            tables=[],
            hidden=list(plan.hidden),
            rows=max(1, rows.num_rows),
        )
        positions, tables, rates = code_positions(batch, untabled.levels), [], {}
        min_rows = {}
        for feature in plan.features:
            keys = combined(feature.codes, positions, untabled.levels)
            known, counts, min_rows[feature.name] = _common(
                keys[keys >= 0], _MIN_ROWS[feature.statistic]
            )
            values, cells = np.append(counts, 0), sorted_positions(keys, known)
            if feature.of:
                values = _means(batch.numbers[feature.of], cells, len(known))
            elif feature.statistic == "rate":
                rates[feature.name] = _rates(batch, cells, len(known))
                values = rates[feature.name][:, -1]
            *listed, default = values.tolist()
            tables.append(
                CodeTable(feature=feature, keys=known.tolist(), values=listed, default=default)
            )
        return cls(untabled.model_copy(update={"tables": tables}), rates, min_rows)

    def values(self, rows: pa.RecordBatch) -> dict[str, np.ndarray]:
        """For rows that are marked as FITTING and as COUNTED, or not."""
        batch, model, values = _as_features(rows), self.model, {}
        slices = batch.numbers.get(SLICES_KNOWN, batch.numbers[SLICE]).astype(int)
        slices = np.where(batch.numbers[FITTING], slices, -1)
        for table, keys in zip(model.tables, model.keys(batch), strict=True):
            feature, found = table.feature, table.look_up(keys)
            if feature.statistic == "frequency":
                others = found - batch.numbers[COUNTED]
                found = np.where(others < self.min_rows[feature.name], 0, others)
            elif feature.statistic == "rate" and len(table.keys) > FEW_LEVELS:
                cells = sorted_positions(keys, np.array(table.keys))
                found = self.rates[feature.name][cells, slices]
            values[feature.name] = model.finish(feature, found, batch)
        return values


def add_code_features(
    rows: DataFrame, plan: CodePlan, size: int, seed: int
) -> tuple[DataFrame, CodeFeaturesModel]:
    """Learned from the `size` rows marked as fitting. Only the codes pass through Python."""
    rows = rows.withColumn(COUNTED, F.col(FITTING) & (plan.draw(seed) < plan.share(size)))
    encoder = CodeEncoder.learn(plan, plan.collect(rows.where(COUNTED)))
    marks = [name for name in (FITTING, COUNTED, SLICE, SLICES_KNOWN) if name in rows.columns]
    types = dict.fromkeys([*plan.inputs, *marks], pa.float32())
    types |= dict.fromkeys(encoder.model.texts, pa.string())

    def look_up(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frame in frames:
            columns = [pa.array(frame[name], from_pandas=True).cast(types[name]) for name in types]
            yield pd.DataFrame(encoder.values(pa.record_batch(columns, list(types))))

    added = StructType([StructField(feature.name, FloatType()) for feature in plan.features])
    found = F.pandas_udf(look_up, added)(F.struct(*all_quoted(types)))  # type: ignore[call-overload]
    rows = rows.withColumn("_found", found).select("*", "_found.*")
    return rows.drop("_found", COUNTED, *plan.hidden), encoder.model


def _as_features(rows: pa.RecordBatch) -> FeatureBatch:
    texts = [field.name for field in rows.schema if pa.types.is_string(field.type)]
    return FeatureBatch.of(rows, [name for name in rows.schema.names if name not in texts], texts)


def _common(values: np.ndarray, min_rows: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The commonest, rising, their counts, and the count that it takes to be one."""
    distinct, counts = np.unique(values, return_counts=True)
    min_rows = _cutoff(counts, min_rows)
    return distinct[counts >= min_rows], counts[counts >= min_rows], min_rows


def _cutoff(counts: np.ndarray, min_rows: int) -> int:
    """Levels that are as common are all kept or all left."""
    too_rare = np.sort(counts)[-MAX_LEVELS - 1] if len(counts) > MAX_LEVELS else 0
    return max(min_rows, int(too_rare) + 1)


def _common_numbers(values: np.ndarray) -> list[float]:
    return _common(as_codes(values), _MIN_ROWS["frequency"])[0].tolist()


def _common_texts(values: pa.Array) -> list[str]:
    levels, counts = pc.value_counts(casefold(values.fill_null(MISSING_LEVEL))).flatten()
    rows = counts.to_numpy()
    return sorted(levels.filter(rows >= _cutoff(rows, _MIN_ROWS["frequency"])).to_pylist())


def _means(values: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
    """Of the sizes in each cell, and then of them all."""
    present, sizes = ~np.isnan(values), np.nan_to_num(np.abs(values)).astype(float)
    overall = sizes.sum() / max(1, present.sum())
    sums, counts = (np.bincount(cells, each, size + 1)[:size] for each in (sizes, present))
    return np.append(np.where(counts > 0, sums / counts.clip(1), overall), overall)


def _rates(batch: FeatureBatch, cells: np.ndarray, size: int) -> np.ndarray:
    label, by_time = batch.numbers[LABEL], SLICES_KNOWN in batch.numbers
    weight = relative_weights(batch.numbers.get(WEIGHT, np.ones(batch.size)), label)
    slices = PERIODS if by_time else FOLDS
    cells = cells * slices + batch.numbers[SLICE].astype(int)
    seen, bad = (
        np.bincount(cells, each, (size + 1) * slices).reshape(-1, slices)
        for each in (weight, weight * label)
    )
    prior = max(bad.sum(), 1) / max(seen.sum(), 2)
    seen[-1] = bad[-1] = 0
    return smoothed_rates(seen, bad, by_time, prior, _RATES.smoothing)


def relative_weights(weight: np.ndarray, label: np.ndarray) -> np.ndarray:
    """With a mean of 1 in the lighter class, as in a fit, which also refuses unusable ones."""
    weight = np.nan_to_num(weight.astype(float), posinf=0).clip(0)
    classes = [weight[label == value] for value in (0, 1)]
    lighter = min(classes, key=np.sum)
    return weight / lighter.mean() if lighter.any() else np.ones(len(weight))
