"""Fits every recipe on each validation fold and, where there are several, once more on all."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.folds import Fold, cross_validation
from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import BadInput, FraudSparkError, root_cause
from fraud_spark.features.columns import categories_of, numbers_of
from fraud_spark.features.sample import sort_by_hash
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.supervised.rules import Rules
from fraud_spark.models.training.preprocess import Preprocessor
from fraud_spark.models.training.resources import workers_for
from fraud_spark.models.training.specs import ModelSpec
from fraud_spark.models.tuning.search import Journal, Searcher, Trial, best_of
from fraud_spark.names import FOLD, PART
from fraud_spark.runtime.cluster import task_slots
from fraud_spark.runtime.frames import checkpoint, partition_count
from fraud_spark.runtime.threads import run_parallel

FoldPipelines = Mapping[str, Sequence[PipelineModel]]
"""For each model, one for each of some folds."""


@dataclass(frozen=True)
class FittedModel:
    name: str
    by_fold: list[PipelineModel]
    final: PipelineModel
    trials: Sequence[Trial] = ()


@dataclass(frozen=True)
class Trainer:
    """`rows` holds model inputs with their id, label, part and fold."""

    rows: DataFrame
    split: Split
    config: Config
    amount: str | None = None
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    most_rows: int | None = None
    ordered: bool = True
    """Whether the rows are already in order, in a partition per worker."""
    journal: Callable[[ModelSpec], Journal | None] = lambda _: None
    tell: Callable[[str], None] = lambda _: None

    def fit(self, specs: Sequence[ModelSpec]) -> list[FittedModel]:
        trials: dict[str, list[Trial]] = {}
        tuned = {spec.name: spec for spec in specs}
        for name in sorted(tuned, key=lambda name: bool(tuned[name].detectors)):
            if tuned[name].tuning:
                with _blaming(name):
                    tuned[name], trials[name] = self._searched(tuned[name], tuned)
        specs = list(tuned.values())
        folds = finals = self._on(specs, self._preparers(self.split.each_fold()))
        if len(self.split.folds.sizes) != 1:
            settled = [_settled(spec, folds[spec.name]) for spec in specs]
            finals = self._on(settled, self._preparers([Fold.whole(self.split.train)]))
        return [
            FittedModel(name, list(folds[name]), finals[name][0], trials.get(name, ()))
            for name in tuned
        ]

    @property
    def _training_part(self) -> DataFrame:
        return self.rows.where(F.col(PART) == "train")

    def _preparers(self, folds: Sequence[Fold]) -> list[Preprocessor]:
        workers = (
            partition_count(self.rows)
            if self.ordered
            else workers_for(self.rows.sparkSession, self.split.train.rows, self.config.workers)
        )
        shared = workers, self.config.seed, self.amount, self.most_rows
        return [Preprocessor(self._training_part, f, *shared, ordered=self.ordered) for f in folds]

    def _on(self, specs: Sequence[ModelSpec], folds: Sequence[Preprocessor]) -> FoldPipelines:
        """Small fits run side by side. Detectors go first, as they may be features of the rest."""
        readers, done = (
            Counter((r.steps, r.detectors) for r in specs),
            dict[str, list[PipelineModel]](),
        )
        for are_detectors in (True, False):
            turn = [r for r in specs if isinstance(r.learner, AnomalyDetector) == are_detectors]
            own = [replace(fold, by_class=False) for fold in folds] if are_detectors else folds
            jobs = [
                partial(
                    self._fit,
                    spec,
                    fold,
                    [done[name][number] for name in spec.detectors],
                    readers[spec.steps, spec.detectors] > 1,
                    f"{spec.name}, fold {number + 1}" if len(folds) > 1 else spec.name,
                )
                for spec in turn
                for number, fold in enumerate(own)
            ]
            pipelines = iter(run_parallel(jobs, self._at_once(folds)))
            done |= {spec.name: [next(pipelines) for _ in folds] for spec in turn}
        return done

    def _at_once(self, folds: Sequence[Preprocessor]) -> int:
        return max(1, task_slots(self.rows.sparkSession) // folds[0].workers) if folds else 1

    def _fit(
        self,
        spec: ModelSpec,
        fold: Preprocessor,
        detectors: list[PipelineModel],
        reused: bool,
        title: str,
    ) -> PipelineModel:
        self.tell(title)
        with _blaming(spec.name):
            training, transforms = fold.training(
                spec.steps, detectors, reused, spec.learner.takes_weights
            )
            predictor: Any = spec.learner.fit(training)
        own = spec.learner.columns if isinstance(spec.learner, Rules) else []
        return PipelineModel(
            numbers=numbers_of(self.rows),
            categories=categories_of(self.rows),
            steps=list(transforms),
            predictor=predictor,
            conditions={column: self.conditions[column] for column in own},
            members=detectors,
        )

    def _searched(
        self, spec: ModelSpec, others: Mapping[str, ModelSpec]
    ) -> tuple[ModelSpec, list[Trial]]:
        assert spec.tuning
        search, config, rows = spec.tuning.search, self.config, self._training_part
        # A single validation fold stays unseen, so that it can compare this model with the others.
        rows = rows if self.split.out_of_fold else rows.where(F.col(FOLD) == -1)
        # Another draw than the folds that will judge the result.
        reseeded = config.model_copy(update={"seed": config.seed + 1})
        folds = cross_validation(rows, reseeded, search.folds, self.split.span).each()
        most = min(filter(None, [search.max_rows, self.most_rows]), default=None)
        size = min(folds[-1].fitted.rows, most or folds[-1].fitted.rows)
        workers = workers_for(rows.sparkSession, size, config.workers)
        if self.ordered and workers != partition_count(self.rows):
            rows = checkpoint(sort_by_hash(rows, workers))
        shared = workers, config.seed, self.amount, most
        preparers = [
            Preprocessor(rows, f, *shared, for_search=True, ordered=self.ordered) for f in folds
        ]
        detectors = self._on([others[name] for name in spec.detectors], preparers)
        jobs = [
            partial(
                fold.training,
                spec.steps,
                [detectors[n][k] for n in spec.detectors],
                True,
                spec.learner.takes_weights,
            )
            for k, fold in enumerate(preparers)
        ]
        trainings = [training for training, _ in run_parallel(jobs)]
        searcher = Searcher(
            spec.learner,
            spec.tuning,
            trainings,
            config.choose_by,
            self._at_once(preparers),
            config.seed,
        )
        trials = searcher.run(self.journal(spec), lambda now: self.tell(f"{spec.name}, {now}"))
        best = best_of(trials, config.choose_by)
        return replace(spec, learner=searcher.tuned(best.params)), trials


def _settled(spec: ModelSpec, by_fold: Sequence[PipelineModel]) -> ModelSpec:
    return replace(spec, learner=spec.learner.settled([own.predictor for own in by_fold]))


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    """Any failure becomes one message that names the model."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, FraudSparkError) else root_cause(error)
        if cause.startswith('Model "'):
            raise
        kind = BadInput if isinstance(error, BadInput) else FraudSparkError
        raise kind(f'Model "{model}" failed: {cause}') from error
