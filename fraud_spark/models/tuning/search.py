"""Searches for a model's parameters by cross-validation inside the training rows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from pydantic import BaseModel

from fraud_spark.config.search import Range
from fraud_spark.errors import FraudSparkError
from fraud_spark.evaluation.metrics.intervals import ranking_metrics
from fraud_spark.evaluation.metrics.ranking import as_loss
from fraud_spark.evaluation.metrics.summary import log_loss
from fraud_spark.features.blocks import Block
from fraud_spark.inference.calibration import BINS_PER_UNIT, MARGIN_LIMIT
from fraud_spark.models.calibration import fit_calibration
from fraud_spark.models.learners.base import Learner, TrainingSet
from fraud_spark.models.tuning.spaces import Tuning
from fraud_spark.runtime.threads import run_parallel

if TYPE_CHECKING:
    from optuna import Study
    from optuna.distributions import BaseDistribution
    from optuna.samplers import BaseSampler


_WORST = {"log_loss": 10.0, "roc_auc": 0.0, "average_precision": 0.0}
_MAX_BIN = MARGIN_LIMIT * BINS_PER_UNIT


class Trial(BaseModel, frozen=True):
    """Trial 0 has no parameters of its own: it is the model as configured."""

    params: dict[str, Any]
    values: list[float]
    """The metric in each fold."""
    seconds: float
    failure: str | None = None

    @property
    def value(self) -> float:
        return fmean(self.values)


class Journal(Protocol):
    """Keeps the finished trials of one search, so that it can go on after a kill."""

    def read(self) -> list[Trial]: ...

    def add(self, trials: Sequence[Trial]) -> None: ...


@dataclass(frozen=True)
class Searcher:
    """`folds` are preprocessed once. A fit on one worker is a task, and `at_once` run together."""

    learner: Learner
    tuning: Tuning
    folds: Sequence[TrainingSet]
    metric: str
    at_once: int
    seed: int

    def run(self, journal: Journal | None, progress: Callable[[str], None]) -> list[Trial]:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(direction="minimize")
        trials, limit = [], None if self.tuning.trials is None else self.tuning.trials + 1
        latest = (journal.read() if journal is not None else [])[:limit]
        while True:
            trials += latest
            study.add_trials([self._as_optuna_trial(trial) for trial in latest if trial.params])
            if len(trials) == limit or self._out_of_time(trials):
                return trials
            progress(self._progress(trials))
            numbers = range(len(trials), len(trials) + self.tuning.search.batch)
            numbers = range(numbers.start, min(numbers.stop, limit or numbers.stop))
            latest = self._run_trials([self._propose(study, n) if n else {} for n in numbers])
            if journal is not None:
                journal.add(latest)

    def tuned(self, params: dict[str, Any]) -> Learner:
        return self.learner.checked(self.learner.model_dump(exclude_unset=True) | params)

    def _run_trials(self, proposals: Sequence[dict[str, Any]]) -> list[Trial]:
        started = time.monotonic()
        jobs = [partial(self._attempt, params, fold) for params in proposals for fold in self.folds]
        results = iter(run_parallel(jobs, self.at_once))
        seconds, trials = (time.monotonic() - started) / len(proposals), []
        for params in proposals:
            by_fold = [next(results) for _ in self.folds]
            failure = next((result for result in by_fold if isinstance(result, str)), None)
            worst = [_WORST[self.metric]] * len(by_fold)
            values = worst if failure else [*map(float, by_fold)]
            trials.append(Trial(params=params, values=values, seconds=seconds, failure=failure))
        return trials

    def _attempt(self, params: dict[str, Any], fold: TrainingSet) -> float | str:
        """Parameters that a model refuses lose the trial. The model as configured must work."""
        try:
            return self._evaluate(self.tuned(params), fold)
        except FraudSparkError as error:
            if not params:
                raise
            return str(error)

    def _evaluate(self, learner: Learner, fold: TrainingSet) -> float:
        """On the held-out rows, counted by margin, and calibrated as the finished model will be."""
        predictor = learner.fit(fold.persist())

        def count(blocks: Any) -> np.ndarray:
            margin = predictor.load()
            return sum(
                (_count_by_margin(margin(b.matrix.astype(predictor.precision)), b) for b in blocks),
                np.zeros((2, 2 * _MAX_BIN + 1)),
            )

        good, bad = np.sum(fold.blocks.only(fitting=False).each_task(count), axis=0)
        used = np.flatnonzero(good + bad)[::-1]
        margins, good, bad = (used - _MAX_BIN) / BINS_PER_UNIT, good[used], bad[used]
        if self.metric != "log_loss":
            return float(ranking_metrics(good[None], bad[None])[self.metric][0])
        probability = fit_calibration(margins, good + bad, bad).probability(margins)
        return float(
            (bad @ log_loss(probability) + good @ log_loss(1 - probability)) / (good + bad).sum()
        )

    def _propose(self, study: "Study", number: int) -> dict[str, Any]:
        # Seeded by the trial, so that a resumed search proposes what an unbroken one would.
        seed = int(np.random.default_rng([self.seed, number]).integers(2**31))
        study.sampler = self._sampler(seed)
        trial = study.ask(self._distributions())
        space = self.tuning.space
        return {
            name: span[value] if isinstance(span := space[name], list) else value
            for name, value in trial.params.items()
        }

    def _sampler(self, seed: int) -> "BaseSampler":
        from optuna.samplers import RandomSampler, TPESampler

        from fraud_spark.models.tuning.harmony import HarmonySampler

        search = self.tuning.search
        if search.sampler == "harmony":
            rates = search.memory_rate, search.nudge_rate, search.nudge_size
            return HarmonySampler(search.memory_size, *rates, seed)
        if search.sampler == "tpe":
            return TPESampler(n_startup_trials=search.memory_size, constant_liar=False, seed=seed)
        return RandomSampler(seed)

    def _distributions(self) -> dict[str, "BaseDistribution"]:
        """A choice is known by its place in the list, since Optuna takes no lists as values."""
        from optuna import distributions as kinds

        def of(name: str, span: Range | list[Any]) -> "BaseDistribution":
            if isinstance(span, list):
                return kinds.CategoricalDistribution(range(len(span)))
            if name in self.tuning.whole:
                return kinds.IntDistribution(int(span.low), int(span.high), span.log)
            return kinds.FloatDistribution(span.low, span.high, span.log)

        return {name: of(name, span) for name, span in self.tuning.space.items()}

    def _as_optuna_trial(self, trial: Trial) -> Any:
        from optuna import create_trial

        params = {
            name: span.index(value) if isinstance(span := self.tuning.space[name], list) else value
            for name, value in trial.params.items()
        }
        loss = loss_of(trial, self.metric)
        return create_trial(params=params, distributions=self._distributions(), value=loss)

    def _out_of_time(self, trials: Sequence[Trial]) -> bool:
        minutes = self.tuning.search.minutes
        return bool(minutes and sum(trial.seconds for trial in trials) >= 60 * minutes)

    def _progress(self, trials: Sequence[Trial]) -> str:
        of = f" of {self.tuning.trials}" if self.tuning.trials else ""
        best = f", best {self.metric} {best_of(trials, self.metric).value:.5g}" if trials else ""
        return f"trial {max(1, len(trials))}{of}{best}"


def loss_of(trial: Trial, metric: str) -> float:
    return as_loss(metric, trial.value)


def best_of(trials: Sequence[Trial], metric: str) -> Trial:
    return min(trials, key=lambda trial: loss_of(trial, metric))


def _count_by_margin(margin: np.ndarray, block: Block) -> np.ndarray:
    bins = np.rint(margin * BINS_PER_UNIT).clip(-_MAX_BIN, _MAX_BIN).astype(int) + _MAX_BIN
    weights = (block.weight * (block.label == label) for label in (0, 1))
    return np.array([np.bincount(bins, weight, 2 * _MAX_BIN + 1) for weight in weights])
