"""The bounded sample that a race is run on, as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.splitting.folds import Fold
from fraud_spark.data.splitting.split import Split
from fraud_spark.features.automatic.code_tables import (
    COUNTED,
    CodeEncoder,
    CodePlan,
    relative_weights,
)
from fraud_spark.features.columns import categories_of, numbers_of
from fraud_spark.features.sample import collect_batch, hash_uniform, sort_by_hash
from fraud_spark.inference.pipeline import append_columns
from fraud_spark.names import DAYS, FITTING, GROUP, LABEL, SLICE, SLICES_KNOWN, WEIGHT

MAX_ROWS, MAX_CELLS, MIN_ROWS = 60_000, 7_000_000, 10_000
MAX_FOLDS = 3
_ROWS_PER_EVENT = 20
_ENOUGH_FOR_ONE_FOLD = 1_000
_DRAW, _AGE, _FITTING, _HELD_OUT = "_draw", "_age", "_fitting_", "_held_out_"


@dataclass(frozen=True, eq=False)
class RaceFold:
    fitting: np.ndarray
    held_out: np.ndarray
    columns: Mapping[str, np.ndarray]
    """Of every row. Code features are as this fold's fitting rows make them."""


@dataclass(frozen=True, eq=False)
class RaceSample:
    folds: Sequence[RaceFold]
    label: np.ndarray
    weight: np.ndarray
    age: np.ndarray
    """In days. 0 throughout for a table with no time."""

    @classmethod
    def of(
        cls, rows: pa.RecordBatch, plan: CodePlan, counted: pa.RecordBatch | None
    ) -> "RaceSample":
        """`counted` are the rows that code tables are learned from, which COUNTED marks."""
        arrays = {
            field.name: rows[field.name].to_numpy(zero_copy_only=False)
            for field in rows.schema
            if not pa.types.is_string(field.type)
        }
        folds = []
        for name in (name for name in arrays if name.startswith(_FITTING)):
            fitting, columns = arrays[name] > 0, arrays
            if counted is not None:
                encoder = CodeEncoder.learn(plan, counted.filter(counted[name].to_numpy() > 0))
                marks = {FITTING: fitting, COUNTED: arrays[COUNTED] * fitting}
                marked = append_columns(rows.drop_columns([COUNTED]), marks)
                columns = arrays | encoder.values(marked)
            folds.append(RaceFold(fitting, arrays[name.replace(_FITTING, _HELD_OUT)] > 0, columns))
        label = arrays[LABEL]
        return cls(folds, label, relative_weights(arrays[WEIGHT], label), arrays[_AGE])

    @property
    def events(self) -> int:
        """The fewest rows of one class on either side of any fold."""
        counts = self.weight > 0
        sides = (self.label[side & counts] for f in self.folds for side in (f.fitting, f.held_out))
        return int(min(min(side.sum(), len(side) - side.sum()) for side in sides))

    @property
    def looks_ahead(self) -> bool:
        """Whether each fold is judged on later rows than it is fitted on."""
        return all(self.age[f.held_out].max() < self.age[f.fitting].min() for f in self.folds)


@dataclass(frozen=True)
class RaceRows:
    """`rows` are training rows, with their label slices."""

    rows: DataFrame
    split: Split
    seed: int

    def draw(self) -> pa.RecordBatch:
        """Most of the rarer class, and some of the other, weighted to stand for all."""
        rows, size, marks = self.rows, self.split.train, self._fold_marks()
        inputs, folds = [*numbers_of(rows), *categories_of(rows)], len(marks) // 2
        limit = max(MIN_ROWS, min(MAX_ROWS, MAX_CELLS // len(inputs))) // max(1, folds - 1)
        few = min(size.minority, max(limit // 3, limit * size.minority // size.rows))
        many = min(limit - few, max(MIN_ROWS // 2, _ROWS_PER_EVENT * few))
        is_rare = F.col(LABEL) == int(size.bad == size.minority)
        share = F.when(is_rare, few / size.minority).otherwise(many / (size.rows - size.minority))
        if folds == 1:  # Rows that are only scored cost little, and steady the comparison.
            share = F.when(marks[f"{_HELD_OUT}0"] > 0, 3 * share).otherwise(share)
        share = F.least(share, F.lit(1.0))
        weight = F.col(WEIGHT) if WEIGHT in rows.columns else F.lit(1.0)
        newest = (self.split.span[1] or 0) / 86_400e6
        age = newest - F.col(DAYS) if DAYS in rows.columns else F.lit(0.0)
        added = marks | {WEIGHT: weight / share, _AGE: age, _DRAW: CodePlan.draw(self.seed)}
        drawn = rows.where(hash_uniform(self.seed, "race") < share).withColumns(added)
        slices = [name for name in (SLICE, SLICES_KNOWN) if name in rows.columns]
        columns = [*inputs, LABEL, *slices, *added]
        return collect_batch(sort_by_hash(drawn, 1), columns, categories_of(rows))

    def sample(self, drawn: pa.RecordBatch, plan: CodePlan) -> RaceSample:
        if not plan.features:
            return RaceSample.of(drawn, plan, None)
        marks, share = self._fold_marks(), plan.share(self.split.train.rows)
        rows = self.rows.where(CodePlan.draw(self.seed).cast("float") < share)
        counted = plan.collect(rows.withColumns(marks), list(marks))
        is_counted = drawn[_DRAW].to_numpy().astype(float) < share
        return RaceSample.of(append_columns(drawn, {COUNTED: is_counted}), plan, counted)

    def _fold_marks(self) -> dict[str, Column]:
        marks = {}
        for number, fold in enumerate(self._folds()):
            marks[f"{_FITTING}{number}"] = fold.fitting.cast("float")
            marks[f"{_HELD_OUT}{number}"] = fold.held_out.cast("float")
        return marks

    def _folds(self) -> list[Fold]:
        split, folds = self.split, self.split.each_fold()[-MAX_FOLDS:]
        is_random = split.span[0] is None and GROUP not in self.rows.columns
        if len(folds) > 1 or not is_random or split.folds.sizes[0].minority >= _ENOUGH_FOR_ONE_FOLD:
            return folds
        # Any rows can judge in a random split, and one small fold would judge by chance.
        number = F.floor(hash_uniform(self.seed, "race folds") * MAX_FOLDS)
        return [Fold(number != k, number == k, split.train) for k in range(MAX_FOLDS)]


def first_fitting(drawn: pa.RecordBatch) -> pa.RecordBatch:
    return drawn.filter(drawn[f"{_FITTING}0"].to_numpy() > 0)
