"""Prepares the rows of each fold. Models that begin with the same steps share their result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.data.folds import MIN_ROWS_PER_CLASS, Fold
from fraud_spark.data.positions import Size
from fraud_spark.errors import BadInput
from fraud_spark.features.columns import categories_of, numbers_of, quoted, width_of
from fraud_spark.features.sample import drawn, in_order
from fraud_spark.features.steps.base import Stage, Step
from fraud_spark.features.steps.resampling import weighted
from fraud_spark.models.base import Training
from fraud_spark.models.scorer import Panel, Scorer, beside, member_column
from fraud_spark.names import FIT_WEIGHT, FITTING, ID, LABEL, SAMPLED

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class Prepared:
    rows: DataFrame
    size: Size
    rate: float
    kernels: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Preparer:
    """`rows` are the training part's model inputs, in a partition per worker."""

    rows: DataFrame
    fold: Fold
    workers: int
    seed: int
    amount: str | None = None
    most_rows: int | None = None
    """Beyond this, the commoner class is sampled, and each kept row stands for those dropped."""
    thins_held_out: bool = False
    _done: session.Shared = field(default_factory=session.Shared, init=False, repr=False)

    def training(
        self, steps: tuple[Step, ...], detectors: Sequence[Scorer], reused: bool
    ) -> tuple[Training, Sequence[Any]]:
        """The rows as a learner takes them, and what each step has learned."""
        found = self._after(steps, detectors)
        if steps and not width_of(found.rows):
            raise BadInput("No feature is left: every category's levels are too rare to encode.")
        size, shared = found.size, (self.workers, self.seed, self.amount, reused)
        key = "training", steps, *map(id, detectors)
        return self._done.get(
            key, lambda: Training(found.rows, size.rows, size.bad, found.rate, *shared)
        ), found.kernels

    def _after(self, steps: tuple[Step, ...], detectors: Sequence[Scorer]) -> Prepared:
        def computed() -> Prepared:
            if not steps:
                return self._start(detectors)
            before = self._after(steps[:-1], detectors)
            stage: Any = Stage(steps[-1], self.seed).fit(before.rows.where(FITTING))
            after = replace(
                before, rows=stage.transform(before.rows), kernels=(*before.kernels, stage.kernel)
            )
            return self._recounted(after, steps[-1]) if steps[-1].changes_rows else after

        return self._done.get((steps, *map(id, detectors)), computed)

    def _start(self, detectors: Sequence[Scorer]) -> Prepared:
        fold, features = self.fold, [*numbers_of(self.rows), *categories_of(self.rows)]
        rows = self.rows.where(fold.fitting | fold.held_out).withColumn(FITTING, fold.fitting)
        rows, size = rows.selectExpr(ID, LABEL, FITTING, *quoted(features)), fold.fitted
        rate, share = size.bad / size.rows, kept_share(size, self.most_rows)
        if share < 1:
            common = int(rate > 0.5)
            thinned = F.col(LABEL).eqNullSafe(common) | F.isnull(LABEL)
            thinned &= F.lit(True) if self.thins_held_out else F.col(FITTING)
            rows = rows.where(~thinned | drawn(share, self.seed, "memory"))
            rows = weighted(rows, F.when(thinned, 1 / share).otherwise(1.0))
            kept = round((size.rows - size.rarer) * share)
            size = Size(size.rarer + kept, kept if common else size.bad)
        rows = self._sampled(_with_scores(rows, detectors) if detectors else rows, size)
        return Prepared(rows, size, rate)

    def _recounted(self, found: Prepared, step: Step) -> Prepared:
        rows = session.materialised(in_order(found.rows, self.workers))
        weight = F.col(FIT_WEIGHT) if FIT_WEIGHT in rows.columns else F.lit(1)
        count, bad, rate = (
            rows.where(FITTING)
            .agg(
                F.count("*"),
                F.count_if(F.col(LABEL) == 1),
                F.try_divide(F.sum(weight * F.col(LABEL)), F.sum(weight)),
            )
            .collect()[0]
        )
        size = Size(count, bad)
        if size.rarer < min(MIN_ROWS_PER_CLASS, found.size.rarer) or not count:
            raise BadInput(f"{step.slot} leaves only {size} to train on.")
        return replace(found, rows=self._sampled(rows, size), size=size, rate=rate or 0)

    def _sampled(self, rows: DataFrame, size: Size) -> DataFrame:
        width = max(1, len(numbers_of(self.rows)) + len(categories_of(self.rows)))
        share = min(SAMPLE_ROWS, max(10_000, SAMPLE_CELLS // width)) / size.rows
        return rows.withColumn(SAMPLED, drawn(share, self.seed))


def kept_share(size: Size, most_rows: int | None) -> float:
    """Of the commoner class, which is never left with fewer rows than the rarer."""
    if most_rows is None or size.rows <= most_rows:
        return 1
    return max(most_rows - size.rarer, size.rarer) / (size.rows - size.rarer)


def _with_scores(rows: DataFrame, detectors: Sequence[Scorer]) -> DataFrame:
    """They never saw a label, so their scores of their own training rows give none away."""
    names = [member_column(position) for position in range(len(detectors))]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        panel = Panel()
        for batch in batches:
            scores = np.array(panel.scores(detectors, batch), np.float32)
            yield beside(batch, dict(zip(names, scores, strict=True)))

    schema = rows.selectExpr("*", *(f"float(null) AS {name}" for name in names)).schema
    return session.materialised(rows.mapInArrow(task, schema))
