"""Rules as a model: a team's own SQL conditions, and thresholds learned from the training rows.

A row ranks by how many rules hold, and is an alert if any does.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from fraud_spark.errors import BadInput
from fraud_spark.features.blocks import Block
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.inference.predictors.rules import RulesModel, ThresholdTest
from fraud_spark.models.learners.base import Learner, TrainingSet, condition_column

Side = Literal["above", "below", "learn"]
STRONGEST = 3


class Rules(Learner):
    takes = frozenset()

    conditions: dict[str, str] = Field(default_factory=dict)
    thresholds: dict[str, dict[str, Side]] = Field(default_factory=dict)

    @property
    def needs_labels(self) -> bool:
        return bool(self.thresholds or not self.conditions)

    @property
    def sql_conditions(self) -> dict[str, str]:
        return self.conditions

    def default_steps(self) -> Sequence[Step]:
        return ()

    def fit(self, training: TrainingSet) -> RulesModel:
        if twice := self.conditions.keys() & self.thresholds.keys():
            raise BadInput(f'two rules are named "{min(twice)}".')
        rules = {}
        for name, sql in self.conditions.items():
            place = training.width + self.condition_columns.index(column := condition_column(sql))
            rules[name] = [ThresholdTest(column=column, place=place, above=True, threshold=0.5)]
        return RulesModel(rules=rules | (self._learn(training) if self.needs_labels else {}))

    def _learn(self, training: TrainingSet) -> dict[str, list[ThresholdTest]]:
        """A threshold is the larger of the column's mean and the shift between its class means."""
        if not (names := [feature.name for feature in training.features]):
            raise BadInput("there is no number to learn a threshold for. Give it `conditions`.")
        sizes, sums, squares = training.blocks.only(fitting=True).summed(_moments)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean, shift = sums.sum(axis=0) / sizes.sum(axis=0), np.diff(sums / sizes, axis=0)[0]
            strength = np.nan_to_num(shift**2 / (squares.sum(axis=0) / sizes.sum(axis=0) - mean**2))
        strongest = (names[n] for n in np.argsort(-strength, kind="stable")[:STRONGEST])
        defaults: dict[str, dict[str, Side]] = {name: {name: "learn"} for name in strongest}

        def test(name: str, side: Side) -> ThresholdTest:
            place = training.position(name, "thresholds")
            above = bool(shift[place] > 0) if side == "learn" else side == "above"
            threshold = np.nan_to_num(np.fmax(mean[place], shift[place]))
            return ThresholdTest(column=names[place], place=place, above=above, threshold=threshold)

        rules = (self.thresholds or defaults).items()
        return {rule: [*map(test, sides, sides.values())] for rule, sides in rules if sides}


def _moments(block: Block) -> np.ndarray:
    """The count, sum and sum of squares of each column, by class."""
    values = np.nan_to_num(block.matrix.astype(float))
    classes = np.array([block.label == 0, block.label == 1]) * block.weight.astype(float)
    return np.array([classes @ part for part in (~np.isnan(block.matrix), values, values**2)])
