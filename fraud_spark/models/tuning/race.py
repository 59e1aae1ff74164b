"""A small race on a sample, which finds the features and the capacity that suit a table.

Every entrant is judged by its log loss on held-out rows, after calibration, and paired row by row
with the plain default. That one stays unless another beats it by more than chance.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fraud_spark.config.periods import seconds
from fraud_spark.models.tuning import race_fits
from fraud_spark.models.tuning.race_fits import Fit, FoldBooster
from fraud_spark.models.tuning.race_sample import RaceSample
from fraud_spark.runtime.threads import run_parallel

PROMISING, BEYOND_CHANCE, CLEAR = 0.5, 1.5, 2.0
"""Gains, in standard errors."""
CAPACITIES: list[dict[str, Any]] = [
    {"max_depth": 2},
    {"max_depth": 6, "colsample_bytree": 0.3, "min_child_weight": 10, "reg_lambda": 20},
    {"max_depth": 6, "colsample_bytree": 0.8},
    {"max_depth": 8, "colsample_bytree": 0.5, "min_child_weight": 0.2, "reg_lambda": 1},
    {"max_depth": 11, "colsample_bytree": 0.4},
]
_FINALISTS = 2
_NEGLIGIBLE, _FAR_BEHIND = 0.02, 0.08
"""Shares of the log loss."""
_FOR_FEATURES = {"max_depth": 6, "colsample_bytree": 0.5}
_QUICK, _THOROUGH = 0.2, 0.1
"""Learning rates. Halving one doubles the rounds."""
_FEWEST_COLUMNS = 6
_HALF_LIVES_IN_SPAN = (2, 5)
_SHARE_IN_BLEND = 0.25
_DAY = 86_400

Question = Literal["features", "capacity", "half_life", "model"]


@dataclass(frozen=True)
class Entrant:
    columns: Sequence[str]
    params: Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    question: Question
    title: str
    gain: float
    """The share of the log loss of the choice before it that it saves."""
    error: float
    """The standard error of that."""
    chosen: bool = False

    @property
    def margin(self) -> float:
        return self.gain / self.error if self.error else 0


@dataclass
class Race:
    """Each method settles one question, and adds what it tried to `outcomes`."""

    sample: RaceSample
    seed: int
    at_once: int
    outcomes: list[Outcome] = field(default_factory=list)

    def add_features(self, plain: Entrant, groups: Mapping[str, Sequence[str]]) -> list[str]:
        """The groups without which a model of them all does worse on held-out rows.

        Shuffling a group shows that in one fit. Two fits differ by more than most groups add.
        """

        def having(titles: Iterable[str]) -> Entrant:
            return replace(plain, columns=[*plain.columns, *(n for t in titles for n in groups[t])])

        if not groups:
            return []
        whole, without = self._fit([having(groups), plain], _QUICK)
        fit, tried = self._judge(whole), []
        for title, names in groups.items():
            margins = [model.shuffled(names, self.seed) for model in whole]
            tried.append(self._compare("features", Fit.of(self.sample, margins), title, fit))
        chosen = [outcome.title for outcome in tried if outcome.margin > CLEAR]
        if chosen and len(chosen) < len(groups):
            fit = self._boost([having(chosen)], _QUICK)[0]
        # A model can lean on a feature that misleads it more than it helps.
        if self._compare("features", self._judge(without), "", fit).margin < -BEYOND_CHANCE:
            chosen = []
        self.outcomes += [replace(outcome, chosen=outcome.title in chosen) for outcome in tried]
        return chosen

    def remove_features(self, plain: Entrant, title: str, names: Collection[str]) -> bool:
        """Whether they are shown to add next to nothing. Many such dilute the columns that do."""
        fewer = replace(plain, columns=[name for name in plain.columns if name not in names])
        fit, other = self._boost([plain, fewer], _QUICK)
        outcome = self._compare("features", fit, title, other)
        is_spare = outcome.gain - CLEAR * outcome.error > -_NEGLIGIBLE
        self.outcomes.append(replace(outcome, chosen=is_spare))
        return is_spare

    def choose_params(self, plain: Entrant, given: Collection[str]) -> tuple[dict[str, Any], Fit]:
        """What to change of the parameters not `given`, and a quick fit of that capacity."""
        options: dict[str, dict[str, Any]] = {}
        for capacity in CAPACITIES:
            free = _for_width(capacity, len(plain.columns))
            free = {n: v for n, v in free.items() if n not in given and v != plain.params[n]}
            options |= {describe(free): free} if free else {}
        fit, tried = self._heat("capacity", plain, None, options, _QUICK)
        quick = {outcome.title: each for outcome, each in tried}
        if finalists := self._finalists(tried):
            self.outcomes += [outcome for outcome, _ in tried if outcome.title not in finalists]
            final = {title: options[title] for title in finalists}
            tried = self._heat("capacity", plain, None, final, _THOROUGH)[1]
        winner = self._winner(tried)
        chosen, fit = options.get(winner, {}), quick.get(winner, fit)
        if "half_life" not in given and self.sample.looks_ahead:
            lives = ({"half_life": life} for life in _half_lives(self.sample.age))
            options = {describe(life): life for life in lives}
            tried = self._heat("half_life", _with(plain, chosen), fit, options, _QUICK)[1]
            chosen = chosen | options.get(self._winner(tried), {})
        return chosen, fit

    def hopeless(self, columns: Sequence[str], best: Fit, kinds: Collection[str]) -> list[str]:
        """Those that are clearly behind the boosted trees, and add nothing to a blend with them."""
        kinds = [kind for kind in kinds if kind in race_fits.RIVALS]
        jobs = [partial(race_fits.RIVALS[kind], self.sample, columns, self.seed) for kind in kinds]
        dropped = []
        for kind, fit in zip(kinds, run_parallel(jobs, self.at_once), strict=True):
            alone = self._compare("model", best, kind, fit)
            mixed = (1 - _SHARE_IN_BLEND) * best.log_odds + _SHARE_IN_BLEND * fit.log_odds
            blend = self._compare("model", best, kind, replace(best, log_odds=mixed))
            # Any second model steadies a quick fit, so that alone does not save one far behind.
            is_useless = blend.margin < PROMISING or alone.gain < -_FAR_BEHIND
            dropped += [kind] * (alone.margin < -CLEAR and is_useless)
            self.outcomes.append(replace(alone, chosen=kind not in dropped))
        return dropped

    def _heat(
        self,
        question: Question,
        plain: Entrant,
        fit: Fit | None,
        options: Mapping[str, dict[str, Any]],
        learning_rate: float,
    ) -> tuple[Fit, list[tuple[Outcome, Fit]]]:
        """The plain fit, unless it is given, and each option against it, best first."""
        entrants = [_with(plain, params) for params in options.values()]
        fits = self._boost(entrants if fit else [*entrants, plain], learning_rate)
        fit = fit or fits.pop()
        outcomes = map(partial(self._compare, question, fit), options, fits)
        return fit, sorted(zip(outcomes, fits, strict=True), key=lambda pair: -pair[0].gain)

    def _finalists(self, tried: Sequence[tuple[Outcome, Fit]]) -> list[str]:
        """The best two of those ahead of the default, unless one is already clear of the rest."""
        close = [(outcome, fit) for outcome, fit in tried[:_FINALISTS] if outcome.margin > 0]
        if close and close[0][0].margin > CLEAR:
            (best, fit), *rest = close
            lead = self._compare("capacity", rest[0][1], "", fit) if rest else best
            close = [] if lead.margin > CLEAR else close
        return [outcome.title for outcome, _ in close]

    def _winner(self, tried: Sequence[tuple[Outcome, Fit]]) -> str:
        """Its title, or an empty one where the default stays."""
        best = next((outcome.title for outcome, _ in tried if outcome.margin > BEYOND_CHANCE), "")
        self.outcomes += [replace(outcome, chosen=outcome.title == best) for outcome, _ in tried]
        return best

    def _fit(self, entrants: Sequence[Entrant], learning_rate: float) -> list[list[FoldBooster]]:
        """A thread for each fit, which keeps all the cores busier than threads within one."""
        sample, fixed = self.sample, {"learning_rate": learning_rate, "seed": self.seed}
        jobs = [
            partial(FoldBooster.fit, sample, fold, entrant.columns, {**entrant.params, **fixed})
            for entrant in entrants
            for fold in sample.folds
        ]
        boosters = iter(run_parallel(jobs, self.at_once))
        return [[next(boosters) for _ in sample.folds] for _ in entrants]

    def _judge(self, by_fold: Sequence[FoldBooster]) -> Fit:
        return Fit.of(self.sample, [booster.margins() for booster in by_fold])

    def _boost(self, entrants: Sequence[Entrant], learning_rate: float) -> list[Fit]:
        return [*map(self._judge, self._fit(entrants, learning_rate))]

    def _compare(self, question: Question, plain: Fit, title: str, other: Fit) -> Outcome:
        weight, saved = plain.weight, plain.losses - other.losses
        spread = np.linalg.norm(weight * (saved - np.average(saved, weights=weight)))
        total = weight @ plain.losses
        return Outcome(question, title, float(weight @ saved / total), float(spread / total))


def for_features(params: Mapping[str, Any], given: Collection[str], width: int) -> dict[str, Any]:
    """Features are judged before capacity is, by trees of a middling depth."""
    return {
        **params,
        **{n: v for n, v in _for_width(_FOR_FEATURES, width).items() if n not in given},
    }


def describe(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in params.items())


def _for_width(params: Mapping[str, Any], width: int) -> dict[str, Any]:
    if "colsample_bytree" not in params:
        return dict(params)
    least = min(1, round(_FEWEST_COLUMNS / max(1, width), 2))
    return {**params, "colsample_bytree": max(params["colsample_bytree"], least)}


def _with(entrant: Entrant, params: Mapping[str, Any]) -> Entrant:
    return replace(entrant, params={**entrant.params, **params})


def _half_lives(age: np.ndarray) -> list[str]:
    """Whole days, or hours for a short table. A few misdated rows do not make it longer."""
    span = np.ptp(np.quantile(age, [0.01, 1 - 0.01])) * _DAY
    lengths = (span / count for count in _HALF_LIVES_IN_SPAN)
    lives = (f"{n / _DAY:.0f}d" if n >= 2 * _DAY else f"{n / 3600:.0f}h" for n in lengths)
    return [life for life in dict.fromkeys(lives) if seconds(life)]
