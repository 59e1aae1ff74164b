"""Fits every recipe on each validation fold and, where there are several, once more on all."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.data.folds import Fold, cross_validation
from fraud_spark.data.split import Split
from fraud_spark.errors import BadInput, FraudSparkError, root_cause
from fraud_spark.features.columns import categories_of, numbers_of
from fraud_spark.features.sample import in_order
from fraud_spark.models.cluster import workers_for
from fraud_spark.models.detectors import Detector
from fraud_spark.models.preparing import Preparer
from fraud_spark.models.recipes import Recipe
from fraud_spark.models.rules import Condition, Rules
from fraud_spark.models.scorer import Scorer
from fraud_spark.models.search import Journal, Searcher, Trial, best_of
from fraud_spark.names import FOLD, PART

Scorers = Mapping[str, Sequence[Scorer]]
"""For each model, one for each of some folds."""


@dataclass(frozen=True)
class Fitted:
    name: str
    by_fold: list[Scorer]
    final: Scorer
    trials: Sequence[Trial] = ()


@dataclass(frozen=True)
class Fitter:
    """`rows` holds model inputs with their id, label, part and fold."""

    rows: DataFrame
    split: Split
    config: Config
    amount: str | None = None
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    most_rows: int | None = None
    ordered: bool = True
    """Whether the rows are already in order, in a partition per worker."""
    journal: Callable[[Recipe], Journal | None] = lambda _: None
    tell: Callable[[str], None] = lambda _: None

    def fit(self, recipes: Sequence[Recipe]) -> list[Fitted]:
        trials: dict[str, list[Trial]] = {}
        tuned = {recipe.name: recipe for recipe in recipes}
        for name in sorted(tuned, key=lambda name: bool(tuned[name].detectors)):
            if tuned[name].tuning:
                with _blaming(name):
                    tuned[name], trials[name] = self._searched(tuned[name], tuned)
        recipes = list(tuned.values())
        folds = finals = self._on(recipes, self._preparers(self.split.each_fold()))
        if len(self.split.folds.sizes) != 1:
            settled = [_settled(recipe, folds[recipe.name]) for recipe in recipes]
            finals = self._on(settled, self._preparers([Fold.whole(self.split.train)]))
        return [
            Fitted(name, list(folds[name]), finals[name][0], trials.get(name, ())) for name in tuned
        ]

    @property
    def _training_part(self) -> DataFrame:
        return self.rows.where(F.col(PART) == "train")

    def _preparers(self, folds: Sequence[Fold]) -> list[Preparer]:
        workers = (
            self.rows.rdd.getNumPartitions()
            if self.ordered
            else workers_for(self.rows.sparkSession, self.split.train.rows, self.config.workers)
        )
        shared = workers, self.config.seed, self.amount, self.most_rows
        return [Preparer(self._training_part, f, *shared, ordered=self.ordered) for f in folds]

    def _on(self, recipes: Sequence[Recipe], folds: Sequence[Preparer]) -> Scorers:
        """Small fits run side by side. Detectors go first, as they may be features of the rest."""
        readers, done = Counter((r.steps, r.detectors) for r in recipes), dict[str, list[Scorer]]()
        for are_detectors in (True, False):
            turn = [r for r in recipes if isinstance(r.learner, Detector) == are_detectors]
            own = [replace(fold, by_class=False) for fold in folds] if are_detectors else folds
            jobs = [
                partial(
                    self._fit,
                    recipe,
                    fold,
                    [done[name][number] for name in recipe.detectors],
                    readers[recipe.steps, recipe.detectors] > 1,
                    f"{recipe.name}, fold {number + 1}" if len(folds) > 1 else recipe.name,
                )
                for recipe in turn
                for number, fold in enumerate(own)
            ]
            scorers = iter(session.side_by_side(jobs, self._at_once(folds)))
            done |= {recipe.name: [next(scorers) for _ in folds] for recipe in turn}
        return done

    def _at_once(self, folds: Sequence[Preparer]) -> int:
        return max(1, session.slots(self.rows.sparkSession) // folds[0].workers) if folds else 1

    def _fit(
        self, recipe: Recipe, fold: Preparer, detectors: list[Scorer], reused: bool, title: str
    ) -> Scorer:
        self.tell(title)
        with _blaming(recipe.name):
            training, kernels = fold.training(
                recipe.steps, detectors, reused, recipe.learner.takes_weights
            )
            predictor: Any = recipe.learner.fit(training)
        own = recipe.learner.columns if isinstance(recipe.learner, Rules) else []
        return Scorer(
            numbers=numbers_of(self.rows),
            categories=categories_of(self.rows),
            steps=list(kernels),
            predictor=predictor,
            conditions={column: self.conditions[column] for column in own},
            members=detectors,
        )

    def _searched(self, recipe: Recipe, others: Mapping[str, Recipe]) -> tuple[Recipe, list[Trial]]:
        assert recipe.tuning
        search, config, rows = recipe.tuning.search, self.config, self._training_part
        # A single validation fold stays unseen, so that it can compare this model with the others.
        rows = rows if self.split.out_of_fold else rows.where(F.col(FOLD) == -1)
        # Another draw than the folds that will judge the result.
        reseeded = config.model_copy(update={"seed": config.seed + 1})
        folds = cross_validation(rows, reseeded, search.folds, self.split.span).each()
        most = min(filter(None, [search.max_rows, self.most_rows]), default=None)
        size = min(folds[-1].fitted.rows, most or folds[-1].fitted.rows)
        workers = workers_for(rows.sparkSession, size, config.workers)
        if self.ordered and workers != self.rows.rdd.getNumPartitions():
            rows = session.materialised(in_order(rows, workers))
        shared = workers, config.seed, self.amount, most
        preparers = [
            Preparer(rows, f, *shared, for_search=True, ordered=self.ordered) for f in folds
        ]
        detectors = self._on([others[name] for name in recipe.detectors], preparers)
        jobs = [
            partial(
                fold.training,
                recipe.steps,
                [detectors[n][k] for n in recipe.detectors],
                True,
                recipe.learner.takes_weights,
            )
            for k, fold in enumerate(preparers)
        ]
        trainings = [training for training, _ in session.side_by_side(jobs)]
        searcher = Searcher(
            recipe.learner,
            recipe.tuning,
            trainings,
            config.choose_by,
            self._at_once(preparers),
            config.seed,
        )
        trials = searcher.run(self.journal(recipe), lambda now: self.tell(f"{recipe.name}, {now}"))
        best = best_of(trials, config.choose_by)
        return replace(recipe, learner=searcher.tuned(best.params)), trials


def _settled(recipe: Recipe, by_fold: Sequence[Scorer]) -> Recipe:
    return replace(recipe, learner=recipe.learner.settled([own.predictor for own in by_fold]))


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
