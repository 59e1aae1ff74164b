"""Preprocesses the rows of a fold. Models that begin with the same steps share their result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.folds import MIN_ROWS_PER_CLASS, Fold
from fraud_spark.errors import BadInput
from fraud_spark.features.automatic.code_tables import CodePlan, add_code_features
from fraud_spark.features.columns import all_quoted, categories_of, fit_weight, numbers_of, width_of
from fraud_spark.features.preprocessing.base import Stage, Step
from fraud_spark.features.preprocessing.resampling import Balancing, Resample, unit_weight, weighted
from fraud_spark.features.sample import hash_sample, sort_by_hash
from fraud_spark.inference.pipeline import (
    PipelineModel,
    ScoringCache,
    append_columns,
    member_column,
)
from fraud_spark.inference.transforms.base import ResamplingNote
from fraud_spark.inference.transforms.codes import CodeFeaturesModel
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.names import (
    DAYS,
    FIT_WEIGHT,
    FITTING,
    ID,
    LABEL,
    SAMPLED,
    SLICE,
    SLICES_KNOWN,
    WEIGHT,
)
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import SharedCache

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2_000_000
_CARRIED = (ID, LABEL, FITTING, FIT_WEIGHT, DAYS, SLICE, SLICES_KNOWN)


@dataclass(frozen=True)
class Preprocessor:
    """`rows` are the training part's model inputs."""

    rows: DataFrame
    fold: Fold
    workers: int
    seed: int
    amount: str | None = None
    most_rows: int | None = None
    """Beyond this, the majority class is sampled, and each kept row stands for those dropped."""
    stratify: bool = True
    """Whether rows are sampled and weighted by class. Not so for a model that must see no label."""
    sample_held_out: bool = False
    """For a search, whose trials are each judged on those rows, with their weights."""
    sort: bool = False
    """For rows not yet in order, in a partition per worker: only their sample is sorted."""
    codes: CodePlan = field(default_factory=CodePlan)
    threads: int = 1
    """That a fit in one task may use."""
    _cache: SharedCache = field(default_factory=SharedCache, init=False, repr=False)

    def training_set(
        self,
        steps: tuple[Step, ...],
        detectors: Sequence[PipelineModel] = (),
        takes_weights: bool = True,
    ) -> TrainingSet:
        data = self._apply_steps(steps, detectors)
        if not takes_weights and FIT_WEIGHT in data.rows.columns:
            steps = (*steps, Resample(by_class=self.stratify))
            data = self._apply_steps(steps, detectors)
        if steps and not width_of(data.rows):
            raise BadInput("No feature is left: every category's levels are too rare to encode.")
        return data

    @property
    def code_features(self) -> CodeFeaturesModel | None:
        return self._cache.get("codes", self._with_codes)[1]

    def _with_codes(self) -> tuple[DataFrame, CodeFeaturesModel | None]:
        """Before any sampling by class, which would distort how often a code occurs."""
        fold = self.fold
        rows = self.rows.where(fold.fitting | fold.held_out).withColumn(FITTING, fold.fitting)
        if not self.codes.features:
            return rows, None
        return add_code_features(rows, self.codes, fold.fitted.rows, self.seed)

    def _apply_steps(
        self, steps: tuple[Step, ...], detectors: Sequence[PipelineModel]
    ) -> TrainingSet:
        def compute() -> TrainingSet:
            if not steps:
                return self._start(detectors)
            before = self._apply_steps(steps[:-1], detectors)
            if before.class_weighted and isinstance(steps[-1], Balancing):
                # The step sets the balance, which weights that differ by class would undo.
                even = unit_weight(before.fitting_rows, by_class=True)
                even = F.when(F.col(FITTING), even).otherwise(F.col(FIT_WEIGHT))
                rows = before.rows.withColumn(FIT_WEIGHT, even)
                before = replace(before, rows=rows, class_weighted=False)
            stage: Any = Stage(steps[-1], self.seed).fit(before.fitting_rows)
            transforms = (*before.transforms, stage.fitted_transform)
            after = replace(before, rows=stage.transform(before.rows), transforms=transforms)
            return self._recount(after, steps[-1]) if steps[-1].changes_rows else after

        return self._cache.get((steps, *map(id, detectors)), compute)

    def _start(self, detectors: Sequence[PipelineModel]) -> TrainingSet:
        data = self._cache.get("fold", self._take_fold)
        rows = _with_scores(data.rows, detectors) if detectors else data.rows
        return replace(data, rows=self._mark_sample(rows, data.size))

    def _take_fold(self) -> TrainingSet:
        fold, rows = self.fold, self._cache.get("codes", self._with_codes)[0]
        features = [*numbers_of(rows), *categories_of(rows)]
        size, bad = fold.fitted.rows, fold.fitted.bad if self.stratify else 0
        data = TrainingSet(rows, size, bad, size, bad / size, self.workers, self.seed, self.amount)
        data = replace(data, threads=self.threads)
        if WEIGHT in rows.columns:
            data = self._scale_weights(data)
        internal = [name for name in _CARRIED if name in data.rows.columns]
        data = replace(data, rows=data.rows.selectExpr(*internal, *all_quoted(features)))
        if (share := kept_share(data.counts, self.most_rows)) < 1:
            data = self._downsample(data, share)
        if not self.sort:
            return data
        return replace(data, rows=checkpoint(sort_by_hash(data.rows, self.workers)))

    def _scale_weights(self, data: TrainingSet) -> TrainingSet:
        """The lighter class gets a mean weight of 1, as its rows are what limits the evidence.

        So penalties and leaf sizes keep their meaning, whatever the unit of the weights.
        """
        weight, label = F.col(WEIGHT), F.col(LABEL) if self.stratify else F.lit(0)
        usable = F.coalesce((weight >= 0) & (weight < float("inf")), F.lit(False))
        fitting = F.when(F.col(FITTING), weight)
        classes = data.rows.groupBy(label.alias("label")).agg(
            F.sum(fitting).alias("total"), F.avg(fitting).alias("mean"), F.count_if(~usable)
        )
        sums = classes.collect()
        if unusable := sum(row[-1] for row in sums):
            raise BadInput(
                f"columns.weight is missing, negative or infinite in {unusable:,} training rows. "
                "Correct them or filter them out."
            )
        if not (unit := min(sums, key=lambda row: (row.total, row.label)).mean):
            raise BadInput(
                "columns.weight is 0 in every training row of one class. Give both some weight."
            )
        # Single precision drops the rounding by which one unit would differ from another.
        scaled = (weight / unit).cast("float").cast("double")
        totals = {row.label: float(np.float32(row.total / unit)) for row in sums}
        rows, total = data.rows.withColumn(FIT_WEIGHT, scaled), sum(totals.values())
        rate = totals.get(1, 0) / total
        return replace(data, rows=rows, weight=total, rate=rate, class_weighted=True)

    def _downsample(self, data: TrainingSet, share: float) -> TrainingSet:
        size, majority = data.counts, int(data.bad > data.counts.minority)
        is_sampled = F.lit(True) if self.sample_held_out else F.col(FITTING)
        is_sampled &= F.col(LABEL) == majority if self.stratify else F.lit(True)
        rows = data.rows.where(~is_sampled | hash_sample(share, self.seed, "memory"))
        kept = round((size.rows - size.minority) * share)
        return replace(
            data,
            rows=weighted(rows, F.when(is_sampled, 1 / share).otherwise(1.0)),
            size=size.minority + kept,
            bad=kept if majority else size.bad,
            class_weighted=True,
        )

    def _recount(self, data: TrainingSet, step: Step) -> TrainingSet:
        rows = checkpoint(sort_by_hash(data.rows, self.workers))
        weight = fit_weight(rows)
        label = F.coalesce(LABEL, F.lit(0))
        sums = F.count("*"), F.count_if(label == 1), F.sum(weight), F.sum(weight * label)
        count, bad, total, bad_weight = rows.where(FITTING).agg(*sums).collect()[0]
        size = ClassCounts(count, bad)
        if size.minority < min(MIN_ROWS_PER_CLASS, data.counts.minority) or not count:
            raise BadInput(f"{step.slot} leaves only {size} to train on.")
        rows = self._mark_sample(rows, count)
        totals = {"size": count, "bad": bad, "weight": total, "rate": bad_weight / total}
        *earlier, last = data.transforms
        transforms = (*earlier, ResamplingNote(done=f"{last.done}, which leaves {size}"))
        return replace(data, rows=rows, transforms=transforms, **totals)

    def _mark_sample(self, rows: DataFrame, size: int) -> DataFrame:
        width = max(1, len(numbers_of(self.rows)) + len(categories_of(self.rows)))
        share = min(SAMPLE_ROWS, max(10_000, SAMPLE_CELLS // width)) / size
        return rows.withColumn(SAMPLED, hash_sample(share, self.seed))


def kept_share(size: ClassCounts, most_rows: int | None) -> float:
    """Of the majority class, which is never left with fewer rows than the minority."""
    if most_rows is None or size.rows <= most_rows:
        return 1
    return max(most_rows - size.minority, size.minority) / (size.rows - size.minority)


def _with_scores(rows: DataFrame, detectors: Sequence[PipelineModel]) -> DataFrame:
    """They never saw a label, so their scores of their own training rows give none away."""
    names = [member_column(position) for position in range(len(detectors))]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cache = ScoringCache()
        for batch in batches:
            scores = np.array(cache.scores(detectors, batch), np.float32)
            yield append_columns(batch, dict(zip(names, scores, strict=True)))

    schema = rows.selectExpr("*", *(f"float(null) AS {name}" for name in names)).schema
    return checkpoint(rows.mapInArrow(task, schema))
