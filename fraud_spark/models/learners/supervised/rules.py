"""Rules as a model: a team's own SQL conditions, and thresholds learned from the training rows.

A row ranks by how many rules hold, and is an alert if any does.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

import numpy as np
from pydantic import Field

from fraud_spark.errors import BadInput
from fraud_spark.features.blocks import Block
from fraud_spark.features.columns import numbers_of
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.inference.predictors.rules import RulesModel, ThresholdTest
from fraud_spark.models.learners.base import Learner, TrainingSet, number_named
from fraud_spark.names import RULE

Side = Literal["above", "below", "learn"]
STRONGEST = 3


def condition_column(sql: str) -> str:
    return RULE + sha256(sql.encode()).hexdigest()[:12]


class Rules(Learner):
    conditions: dict[str, str] = Field(default_factory=dict)
    thresholds: dict[str, dict[str, Side]] = Field(default_factory=dict)

    @property
    def needs_labels(self) -> bool:
        return bool(self.thresholds or not self.conditions)

    @property
    def columns(self) -> list[str]:
        """The conditions, which follow the numbers in the matrix."""
        return list(dict.fromkeys(map(condition_column, self.conditions.values())))

    def default_steps(self) -> Sequence[Step]:
        return ()

    def fit(self, training: TrainingSet) -> RulesModel:
        if twice := self.conditions.keys() & self.thresholds.keys():
            raise BadInput(f'two rules are named "{min(twice)}".')
        numbers, rules = numbers_of(training.rows), {}
        for name, sql in self.conditions.items():
            place = len(numbers) + self.columns.index(column := condition_column(sql))
            rules[name] = [ThresholdTest(column=column, place=place, above=True, threshold=0.5)]
        return RulesModel(
            rules=rules | (self._learned(training, numbers) if self.needs_labels else {})
        )

    def _learned(self, training: TrainingSet, numbers: list[str]) -> dict[str, list[ThresholdTest]]:
        """A threshold is the larger of the column's mean and the gap between its classes' means."""
        if not numbers:
            raise BadInput("there is no number to learn a threshold for. Give it `conditions`.")
        sizes, sums, squares = training.blocks.only(fitting=True).summed(_moments)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean, gap = sums.sum(axis=0) / sizes.sum(axis=0), np.diff(sums / sizes, axis=0)[0]
            strength = np.nan_to_num(gap**2 / (squares.sum(axis=0) / sizes.sum(axis=0) - mean**2))
        strongest = (numbers[n] for n in np.argsort(-strength, kind="stable")[:STRONGEST])
        wanted: dict[str, dict[str, Side]] = {name: {name: "learn"} for name in strongest}

        def test(name: str, side: Side) -> ThresholdTest:
            place = numbers.index(column := number_named(name, numbers, "thresholds"))
            above = bool(gap[place] > 0) if side == "learn" else side == "above"
            threshold = np.nan_to_num(np.fmax(mean[place], gap[place]))
            return ThresholdTest(column=column, place=place, above=above, threshold=threshold)

        rules = (self.thresholds or wanted).items()
        return {rule: [test(*one) for one in tests.items()] for rule, tests in rules if tests}


def _moments(block: Block) -> np.ndarray:
    """The count, sum and sum of squares of each column, by class."""
    values = np.nan_to_num(block.matrix.astype(float))
    classes = np.array([block.label == 0, block.label == 1]) * block.weight.astype(float)
    return np.array([classes @ part for part in (~np.isnan(block.matrix), values, values**2)])
