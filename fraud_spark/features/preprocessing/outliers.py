"""Removes outliers from the training rows, or clips them in every row."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field
from pyspark.sql import DataFrame

from fraud_spark.features.arrow import map_batches
from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import numbers_of, with_expressions
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.inference.predictors.rbf_svm import rbf_kernel
from fraud_spark.inference.transforms.base import ResamplingNote
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.inference.transforms.scaling import ClipperModel
from fraud_spark.names import FITTING, LABEL

_BOUNDARY_TOLERANCE = 1e-5


class _Outliers(Step):
    action: Literal["remove", "clip"] = "remove"
    keep_bad: bool = True
    """Frauds are often the outliers."""

    @property
    def changes_rows(self) -> bool:
        return self.action == "remove"

    @property
    def uses_labels(self) -> bool:  # type: ignore[override]
        return self.changes_rows and self.keep_bad

    @property
    def _spared(self) -> str:
        return f"NOT {FITTING} OR {LABEL} = 1" if self.keep_bad else f"NOT {FITTING}"

    @property
    def _removed(self) -> str:
        return f"Removed the {'good ' * self.keep_bad}training rows"


class ZscoreOutliers(_Outliers):
    slot = "zscore_outliers"
    on_inputs = True

    threshold: float = Field(3, gt=0)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        names, limits = numbers_of(rows), {}
        columns = sample_of(rows, names).matrix.T if names else ()
        for name, column in zip(names, columns, strict=True):
            values = column[~np.isnan(column)].astype(float)
            # The rarer value of a yes-or-no column is no outlier.
            if len(np.unique(values)) > 2:
                reach = self.threshold * values.std()
                limits[name] = float(values.mean() - reach), float(values.mean() + reach)
        if self.action == "clip":
            model = ClipperModel(limits=limits)
            return FittedStage(model, partial(_clip, model))
        beyond = [f"`{n}` NOT BETWEEN {low!r}D AND {high!r}D" for n, (low, high) in limits.items()]
        kept = f"{self._spared} OR NOT array_max(array({', '.join([*beyond, 'false'])}))"
        done = f"{self._removed} with a number beyond {self.threshold:g} standard deviations"
        return FittedStage(ResamplingNote(done=done), lambda rows: rows.where(kept))


class SvmOutliers(_Outliers):
    """A one-class SVM draws a boundary round the rows. Clipping keeps to the ranges inside it."""

    slot = "svm_outliers"
    needs_dense = True

    nu: float = Field(0.01, gt=0, le=0.5)
    gamma: float | None = Field(None, gt=0)
    rows: int = Field(5000, ge=10, le=50_000)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        from sklearn.svm import OneClassSVM

        names = numbers_of(rows)
        sample = np.random.default_rng(seed).permutation(sample_of(rows).matrix)[: self.rows]
        # A wide kernel gives one smooth boundary. A narrow one wraps each sampled row, and then
        # most other rows fall outside.
        gamma = self.gamma or 0.1 / max(float(sample.var(axis=0).sum()), 1e-9)
        svm = OneClassSVM(nu=self.nu, gamma=gamma, tol=1e-6).fit(sample)
        support, dual_coef = svm.support_vectors_, svm.dual_coef_[0]
        decision = rbf_kernel(sample.astype(float), support, gamma) @ dual_coef
        # Among few distinct rows, many lie on the boundary itself, and those are no outliers.
        boundary = np.quantile(decision, self.nu, method="lower") * (1 - _BOUNDARY_TOLERANCE)
        if self.action == "clip":
            inside = sample[decision >= boundary].T.tolist()
            ranges = {name: (min(v), max(v)) for name, v in zip(names, inside, strict=False)}
            # A rare flag may be 1 in no row inside, and must not be wiped out.
            model = ClipperModel(
                limits={n: ends for n, ends in ranges.items() if ends[0] < ends[1]}
            )
            return FittedStage(model, partial(_clip, model))

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                matrix = FeatureBatch.of(batch, names, ()).matrix(float)
                inside = rbf_kernel(matrix, support, gamma) @ dual_coef >= boundary
                yield batch.filter(inside | batch["_spared"].to_numpy(zero_copy_only=False))

        def transform(rows: DataFrame) -> DataFrame:
            marked = with_expressions(rows, {"_spared": self._spared})
            return map_batches(marked, task).drop("_spared")

        note = ResamplingNote(done=f"{self._removed} outside a one-class SVM")
        return FittedStage(note, transform)


def _clip(model: ClipperModel, rows: DataFrame) -> DataFrame:
    clipped = {
        n: f"CASE WHEN `{n}` < {low!r}D THEN {low!r}D WHEN `{n}` > {high!r}D THEN {high!r}D "
        f"ELSE `{n}` END"
        for n, (low, high) in model.limits.items()
    }
    return with_expressions(rows, clipped)
