"""Harmony search (Geem, Kim and Loganathan, 2001) as an Optuna sampler."""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState


class HarmonySampler(BaseSampler):
    """The memory is the best `memory_size` trials (HMS), so a better one replaces its worst.

    Each value of a new trial comes from a trial in memory with probability `memory_rate` (HMCR),
    and is then nudged with probability `nudge_rate` (PAR) by up to `nudge_size` of its range.
    Otherwise, and until the memory is full, it is drawn at random.
    """

    def __init__(
        self,
        memory_size: int = 8,
        memory_rate: float = 0.9,
        nudge_rate: float = 0.4,
        nudge_size: float = 0.15,
        seed: int = 0,
    ) -> None:
        self.memory_size, self.memory_rate = memory_size, memory_rate
        self.nudge_rate, self.nudge_size = nudge_rate, nudge_size
        self._random, self._fresh = np.random.default_rng(seed), RandomSampler(seed)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        sign = 1 if study.direction == StudyDirection.MINIMIZE else -1
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        ranked = sorted(complete, key=lambda trial: sign * (trial.value or 0))
        values = [t.params[param_name] for t in ranked if param_name in t.params]
        memory = values[: self.memory_size]
        if len(memory) == self.memory_size and self._random.random() < self.memory_rate:
            value = memory[self._random.integers(len(memory))]
            if self._random.random() >= self.nudge_rate:
                return value
            if not isinstance(param_distribution, CategoricalDistribution):
                return self._nudge(value, param_distribution)
        return self._fresh.sample_independent(study, trial, param_name, param_distribution)

    def _nudge(self, value: float, span: Any) -> float:
        move = self._random.uniform(-self.nudge_size, self.nudge_size)
        width = span.high - span.low
        moved = value * (span.high / span.low) ** move if span.log else value + width * move
        if isinstance(span, IntDistribution):
            moved = round(moved) if round(moved) != value else value + (1 if move > 0 else -1)
        return min(max(moved, span.low), span.high)
