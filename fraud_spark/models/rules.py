"""Rules as a model: a team's own SQL conditions, and thresholds learned from the training rows.

A row ranks by how many rules hold, and is an alert if any does.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import ClassVar, Literal

import numpy as np
from pydantic import BaseModel, Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data import expressions
from fraud_spark.errors import BadInput
from fraud_spark.features.blocks import Block
from fraud_spark.features.columns import numbers_of
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner, Margin, Predictor, Training
from fraud_spark.models.detectors import number_named
from fraud_spark.names import RULE

Side = Literal["above", "below", "learn"]
STRONGEST = 3


class Condition(BaseModel, frozen=True):
    name: str
    sql: str


def condition_column(sql: str) -> str:
    return RULE + sha256(sql.encode()).hexdigest()[:12]


def with_conditions(rows: DataFrame, conditions: Mapping[str, Condition]) -> DataFrame:
    """On the columns as they were read, for single precision would move `amount > 199.99`."""
    for column, condition in conditions.items():
        if column not in rows.columns:
            setting = f'The rule "{condition.name}"'
            rows = expressions.with_expression(rows, column, condition.sql, setting)
            if dict(rows.dtypes)[column] != "boolean":
                raise BadInput(f"{setting} must be true or false for each row, as in amount > 0.")
            rows = rows.withColumn(column, F.coalesce(column, F.lit(False)).cast("float"))
    return rows


class Test(BaseModel, frozen=True):
    """Of the column at `place` in the matrix. A gap passes no test."""

    column: str
    place: int
    above: bool
    threshold: float

    def passed(self, matrix: np.ndarray) -> np.ndarray:
        values = matrix[:, self.place].astype(float)
        return values > self.threshold if self.above else values < self.threshold


class RuleBook(Predictor):
    unit: ClassVar[str] = "rules"

    kind: Literal["rules"] = "rules"
    rules: dict[str, list[Test]]

    @property
    def decision(self) -> float:
        return 0.5

    def load(self) -> Margin:
        # Logarithmic, so that any number of rules stays within what calibration resolves.
        return lambda matrix: np.log2(1.0 + sum(_holds(own, matrix) for own in self.rules.values()))

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        def added(matrix: np.ndarray) -> np.ndarray:
            found = np.zeros(matrix.shape)
            for tests in self.rules.values():
                found[:, [test.place for test in tests]] += _holds(tests, matrix)[:, None] / len(
                    tests
                )
            return found

        return added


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

    def fit(self, training: Training) -> RuleBook:
        if twice := self.conditions.keys() & self.thresholds.keys():
            raise BadInput(f'two rules are named "{min(twice)}".')
        numbers, rules = numbers_of(training.rows), {}
        for name, sql in self.conditions.items():
            place = len(numbers) + self.columns.index(column := condition_column(sql))
            rules[name] = [Test(column=column, place=place, above=True, threshold=0.5)]
        return RuleBook(
            rules=rules | (self._learned(training, numbers) if self.needs_labels else {})
        )

    def _learned(self, training: Training, numbers: list[str]) -> dict[str, list[Test]]:
        """A threshold is the larger of the column's mean and the gap between its classes' means."""
        if not numbers:
            raise BadInput("there is no number to learn a threshold for. Give it `conditions`.")
        sizes, sums, squares = training.blocks.only(fitting=True).summed(_moments)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean, gap = sums.sum(axis=0) / sizes.sum(axis=0), np.diff(sums / sizes, axis=0)[0]
            strength = np.nan_to_num(gap**2 / (squares.sum(axis=0) / sizes.sum(axis=0) - mean**2))
        strongest = (numbers[n] for n in np.argsort(-strength, kind="stable")[:STRONGEST])
        wanted: dict[str, dict[str, Side]] = {name: {name: "learn"} for name in strongest}

        def test(name: str, side: Side) -> Test:
            place = numbers.index(column := number_named(name, numbers, "thresholds"))
            above = bool(gap[place] > 0) if side == "learn" else side == "above"
            threshold = np.nan_to_num(np.fmax(mean[place], gap[place]))
            return Test(column=column, place=place, above=above, threshold=threshold)

        rules = (self.thresholds or wanted).items()
        return {rule: [test(*one) for one in tests.items()] for rule, tests in rules if tests}


def _holds(tests: Sequence[Test], matrix: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([test.passed(matrix) for test in tests])


def _moments(block: Block) -> np.ndarray:
    """The count, sum and sum of squares of each column, by class."""
    values = np.nan_to_num(block.matrix.astype(float))
    classes = np.array([block.label == 0, block.label == 1]) * block.weight.astype(float)
    return np.array([classes @ part for part in (~np.isnan(block.matrix), values, values**2)])
