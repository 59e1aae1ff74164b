"""What every preprocessing step provides."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from pyspark.ml import Estimator, Model
from pyspark.sql import DataFrame

from fraud_spark.config.base import Settings
from fraud_spark.features.arrow import apply_transform
from fraud_spark.inference.transforms.base import FittedTransform


class FittedStage(Model):
    """A fitted step as a pyspark.ml stage, with the fitted transform that does the same to a batch.

    Without a `transform` in Spark's own terms, the tasks run the fitted transform.
    """

    def __init__(
        self,
        fitted_transform: FittedTransform,
        transform: Callable[[DataFrame], DataFrame] | None = None,
    ) -> None:
        super().__init__()
        self.fitted_transform = fitted_transform
        self._function = transform or partial(apply_transform, apply=fitted_transform.apply)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._function(dataset)


class Step(Settings):
    """The fields of a step are its `params`."""

    slot: ClassVar[str]
    """A model has one step per slot, so a configured step replaces the default in its slot."""

    needs_dense: ClassVar[bool] = False
    """Whether the step needs numbers with no missing values, on one scale."""

    on_inputs: ClassVar[bool] = False
    """Whether the step works on the columns as they are read, ahead of every other step."""

    uses_labels: ClassVar[bool] = False

    needs_weights: ClassVar[bool] = False
    """Whether its only effect is on weights, which the learner must then take."""

    extra: ClassVar[str | None] = None
    """The optional part of the package that fitting needs."""

    @property
    def changes_rows(self) -> bool:
        """Whether the step adds or removes rows. It may only touch those marked as fitting."""
        return False

    @abstractmethod
    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        """Learn from `rows`, all of which are training rows."""


class Stage(Estimator):
    """A step as a pyspark.ml stage."""

    def __init__(self, step: Step, seed: int = 0) -> None:
        super().__init__()
        self.step, self.seed = step, seed

    def _fit(self, dataset: DataFrame) -> FittedStage:
        return self.step.fit(dataset, self.seed)
