"""Fits every model on each validation fold and, where there are several, once more on all."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import longest_seconds
from fraud_spark.config.search import SearchConfig
from fraud_spark.data.labels.maturity import label_delay_of
from fraud_spark.data.splitting.folds import Fold, cross_validation
from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import BadInput, FraudSparkError, root_cause
from fraud_spark.features.automatic.code_tables import CodePlan
from fraud_spark.features.columns import categories_of, numbers_of
from fraud_spark.features.label_slices import LabelSlices
from fraud_spark.features.sample import sort_by_hash
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.models.learners.base import Learner, TrainingSet
from fraud_spark.models.training.preprocess import Preprocessor
from fraud_spark.models.training.resources import sorts_all_rows, workers_for
from fraud_spark.models.training.specs import ModelSpec
from fraud_spark.models.tuning.search import Journal, Searcher, Trial, best_of
from fraud_spark.names import DAYS, FOLD, PART, TIME
from fraud_spark.runtime.cluster import task_slots
from fraud_spark.runtime.frames import checkpoint, partition_count
from fraud_spark.runtime.threads import run_parallel


@dataclass(frozen=True)
class FittedModel:
    name: str
    by_fold: list[PipelineModel]
    final: PipelineModel
    trials: Sequence[Trial] = ()
    spec: ModelSpec | None = None
    """With every choice made, so that it can be fitted with no rows held out. A vote has none."""

    def map(self, change: Callable[[PipelineModel], PipelineModel]) -> "FittedModel":
        return replace(self, by_fold=[*map(change, self.by_fold)], final=change(self.final))


@dataclass(frozen=True)
class Trainer:
    """`rows` holds model inputs with their id, label, part and fold, as `sorts_all_rows` says."""

    rows: DataFrame
    split: Split
    config: Config
    amount: str | None = None
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    most_rows: int | None = None
    journal: Callable[[ModelSpec], Journal | None] = lambda _: None
    progress: Callable[[str], None] = lambda _: None
    codes: CodePlan = field(default_factory=CodePlan)
    _settled: dict[str, Learner] = field(default_factory=dict, init=False, repr=False)
    """Each model's learner, with the defaults that its last fit took."""

    def fit(self, specs: Sequence[ModelSpec]) -> list[FittedModel]:
        trials: dict[str, list[Trial]] = {}
        tuned = {spec.name: spec for spec in specs}
        for name in sorted(tuned, key=lambda name: bool(tuned[name].detectors)):
            if tuned[name].tuning:
                with _naming_model(name):
                    tuned[name], trials[name] = self._search(tuned[name], tuned)
        specs = list(tuned.values())
        by_fold = final = self._fit_folds(specs, [*map(self._preprocessor, self.split.each_fold())])
        specs = [self._for_refit(spec, by_fold[spec.name]) for spec in specs]
        if len(self.split.folds.sizes) != 1:
            final = self._fit_whole(specs)
        return [
            FittedModel(s.name, by_fold[s.name], final[s.name][0], trials.get(s.name, ()), s)
            for s in specs
        ]

    def refit(self, models: Sequence[FittedModel]) -> dict[str, PipelineModel]:
        """Each `spec`, fitted once on all the training rows. `models` include their detectors."""
        fitted = self._fit_whole([model.spec for model in models if model.spec])
        return {name: pipeline for name, (pipeline,) in fitted.items()}

    def _fit_whole(self, specs: Sequence[ModelSpec]) -> dict[str, list[PipelineModel]]:
        return self._fit_folds(specs, [self._preprocessor(Fold.whole(self.split.train))])

    def _for_refit(self, spec: ModelSpec, by_fold: Sequence[PipelineModel]) -> ModelSpec:
        learner = self._settled.get(spec.name, spec.learner)
        return replace(spec, learner=learner.for_refit([fold.predictor for fold in by_fold]))

    @cached_property
    def _train(self) -> DataFrame:
        train = self.rows.where(F.col(PART) == "train")
        encodes = self.split.has_labels and (categories_of(train) or self.codes.features)
        if encodes:
            return with_label_slices(train, self.split, self.config)
        return _with_days(train, self.split)

    def _preprocessor(self, fold: Fold) -> Preprocessor:
        config, train = self.config, self._train
        if is_sorted := sorts_all_rows(self.split, self.most_rows):
            workers = partition_count(self.rows)
        else:
            workers = workers_for(train.sparkSession, self.split.train.rows, config.workers)
        settings = workers, config.seed, self.amount, self.most_rows
        return Preprocessor(train, fold, *settings, sort=not is_sorted, codes=self.codes)

    def _fit_folds(
        self, specs: Sequence[ModelSpec], folds: Sequence[Preprocessor]
    ) -> dict[str, list[PipelineModel]]:
        """Small fits run side by side. Detectors go first, as they may be features of the rest."""
        readers = Counter((spec.steps, spec.detectors) for spec in specs)
        fitted: dict[str, list[PipelineModel]] = {}

        def fit(spec: ModelSpec, fold: Preprocessor, number: int) -> PipelineModel:
            self.progress(f"{spec.name}, fold {number + 1}" if len(folds) > 1 else spec.name)
            detectors = [fitted[name][number] for name in spec.detectors]
            with _naming_model(spec.name):
                training = fold.training_set(spec.steps, detectors, spec.learner.takes_weights)
                if readers[spec.steps, spec.detectors] > 1:
                    training.persist()
                predictor: Any = spec.learner.fit(training)
            if number == len(folds) - 1:
                self._settled[spec.name] = spec.learner.settled(training)
            return PipelineModel(
                numbers=numbers_of(self.rows),
                categories=categories_of(self.rows),
                codes=fold.code_features,
                steps=list(training.transforms),
                predictor=predictor,
                conditions={name: self.conditions[name] for name in spec.learner.condition_columns},
                members=detectors,
            )

        at_once = min(self._parallelism(folds), len(specs) * len(folds))
        threads = task_slots(self.rows.sparkSession) // max(1, at_once)
        folds = [replace(fold, threads=threads) for fold in folds] if specs else folds
        unstratified = [replace(fold, stratify=False) for fold in folds]
        for is_detector, inputs in ((True, unstratified), (False, folds)):
            turn = [spec for spec in specs if spec.learner.is_detector == is_detector]
            jobs = [partial(fit, spec, fold, n) for spec in turn for n, fold in enumerate(inputs)]
            pipelines = iter(run_parallel(jobs, self._parallelism(folds)))
            fitted |= {spec.name: [next(pipelines) for _ in folds] for spec in turn}
        return fitted

    def _parallelism(self, folds: Sequence[Preprocessor]) -> int:
        return max(1, task_slots(self.rows.sparkSession) // folds[0].workers) if folds else 1

    def _search(
        self, spec: ModelSpec, others: Mapping[str, ModelSpec]
    ) -> tuple[ModelSpec, list[Trial]]:
        assert spec.tuning
        folds, metric = self._search_folds(spec.tuning.search), self.config.choose_by
        detectors = self._fit_folds([others[name] for name in spec.detectors], folds)

        def preprocess(number: int) -> TrainingSet:
            members = [detectors[name][number] for name in spec.detectors]
            return folds[number].training_set(spec.steps, members, spec.learner.takes_weights)

        sets = run_parallel([partial(preprocess, number) for number in range(len(folds))])
        settings = metric, self._parallelism(folds), self.config.seed
        searcher = Searcher(spec.learner, spec.tuning, sets, *settings)
        trials = searcher.run(self.journal(spec), lambda now: self.progress(f"{spec.name}, {now}"))
        return replace(spec, learner=searcher.tuned(best_of(trials, metric).params)), trials

    def _search_folds(self, search: SearchConfig) -> list[Preprocessor]:
        config, whole = self.config, self._preprocessor(Fold.whole(self.split.train))
        # A single validation fold stays unseen, so that it can compare this model with the others.
        rows = whole.rows if self.split.out_of_fold else whole.rows.where(F.col(FOLD) == -1)
        # Another draw than the folds that will judge the result.
        reseeded = config.model_copy(update={"seed": config.seed + 1})
        folds = cross_validation(rows, reseeded, search.folds, self.split.span).each()
        limit = min(filter(None, [search.max_rows, self.most_rows]), default=None)
        size = min(folds[-1].fitted.rows, limit or folds[-1].fitted.rows)
        workers = workers_for(rows.sparkSession, size, config.workers)
        if not whole.sort and workers != whole.workers:
            rows = checkpoint(sort_by_hash(rows, workers))
        shared = replace(whole, rows=rows, workers=workers, most_rows=limit, sample_held_out=True)
        return [replace(shared, fold=fold) for fold in folds]


def with_label_slices(train: DataFrame, split: Split, config: Config) -> DataFrame:
    """The training rows, with what target encoding and weights by recency go by."""
    slices, wait = LabelSlices(), label_delay_of(config)
    if split.span[0] is not None:
        micros = longest_seconds(wait) * 1_000_000 if wait else 0
        waits_for_outcome = bool(wait and not config.label_horizon)
        slices = LabelSlices.by_time(train, split.train.rows, micros, waits_for_outcome)
    return _with_days(train, split).withColumns(slices.columns(train))


def _with_days(train: DataFrame, split: Split) -> DataFrame:
    is_timed = split.span[0] is not None
    return train.withColumn(DAYS, F.unix_micros(TIME) / 86_400e6) if is_timed else train


@contextmanager
def _naming_model(model: str) -> Iterator[None]:
    """Any failure becomes one message that names the model."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, FraudSparkError) else root_cause(error)
        if cause.startswith('Model "'):
            raise
        kind = BadInput if isinstance(error, BadInput) else FraudSparkError
        raise kind(f'Model "{model}" failed: {cause}') from error
