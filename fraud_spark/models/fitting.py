"""Fits every recipe on each validation fold and, where there are several, once more on all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.data.split import Split
from fraud_spark.errors import BadInput, FraudSparkError, root_cause
from fraud_spark.features.columns import categories_of, numbers_of, quoted
from fraud_spark.features.sample import drawn
from fraud_spark.features.steps import pipeline
from fraud_spark.models.base import Training
from fraud_spark.models.kinds import Recipe
from fraud_spark.models.scorer import Scorer
from fraud_spark.names import FITTING, FOLD, ID, LABEL, PART, SAMPLED, VECTOR

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class Fitted:
    name: str
    by_fold: list[Scorer]
    final: Scorer


def fit_all(
    rows: DataFrame, recipes: Sequence[Recipe], split: Split, seed: int, tell: Callable[[str], None]
) -> list[Fitted]:
    """`rows` holds model inputs with their id, label, part and fold, in a partition per worker."""
    fitter = _Fitter(
        rows.where(F.col(PART) == "train"), split, seed, rows.rdd.getNumPartitions(), tell
    )
    folds = fitter.fit(recipes, range(len(split.folds)))
    if not split.out_of_fold:
        return [Fitted(name, scorers, scorers[0]) for name, scorers in folds.items()]
    settled = [
        replace(recipe, learner=recipe.learner.settled([s.predictor for s in folds[recipe.name]]))
        for recipe in recipes
    ]
    final = fitter.fit(settled, [None])
    return [Fitted(name, scorers, final[name][0]) for name, scorers in folds.items()]


@dataclass(frozen=True)
class _Fitter:
    rows: DataFrame
    split: Split
    seed: int
    workers: int
    tell: Callable[[str], None] = field(repr=False)

    def fit(
        self, recipes: Sequence[Recipe], folds: Sequence[int | None]
    ) -> dict[str, list[Scorer]]:
        """Recipes with the same steps share their fit. Small fits run side by side."""
        at_once = max(1, session.slots(self.rows.sparkSession) // self.workers)
        needed = list(dict.fromkeys((r.steps, fold) for r in recipes for fold in folds))
        jobs = [partial(self._prepare, *key) for key in needed]
        prepared = dict(zip(needed, session.side_by_side(jobs), strict=True))
        fits = [partial(self._fit, r, k, *prepared[r.steps, k]) for r in recipes for k in folds]
        scorers = iter(session.side_by_side(fits, at_once))
        return {recipe.name: [next(scorers) for _ in folds] for recipe in recipes}

    def _prepare(self, steps: Sequence[Any], fold: int | None) -> tuple[Training, list[Any]]:
        size = self.split.train - self.split.folds[fold] if fold is not None else self.split.train
        features = [*numbers_of(self.rows), *categories_of(self.rows)]
        share = min(SAMPLE_ROWS, max(10_000, SAMPLE_CELLS // len(features))) / size.rows
        fitting = F.lit(True) if fold is None else F.col(FOLD) != fold
        rows = self.rows.selectExpr(ID, LABEL, FOLD, *quoted(features))
        rows = rows.withColumns({FITTING: fitting, SAMPLED: drawn(share, self.seed)})
        stages: Any = pipeline(steps).fit(rows.where(FITTING))
        ready = stages.transform(rows)
        if VECTOR not in ready.columns and not numbers_of(ready):
            raise BadInput("No feature is left: every category's levels are too rare to encode.")
        training = Training(ready, size.rows, size.bad, self.workers, self.seed)
        return training, [stage.kernel for stage in stages.stages]

    def _fit(
        self, recipe: Recipe, fold: int | None, training: Training, kernels: list[Any]
    ) -> Scorer:
        several = fold is not None and self.split.out_of_fold
        self.tell(
            f"{recipe.name}, fold {fold + 1}" if several and fold is not None else recipe.name
        )
        try:
            predictor: Any = recipe.learner.fit(training)
        except FraudSparkError:
            raise
        except Exception as error:
            raise FraudSparkError(f'Model "{recipe.name}" failed: {root_cause(error)}') from error
        return Scorer(
            numbers=numbers_of(self.rows),
            categories=categories_of(self.rows),
            steps=kernels,
            predictor=predictor,
        )
