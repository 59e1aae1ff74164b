"""The one interface that every kind of model stands behind."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from pyspark.sql import DataFrame

from fraud_spark.config.base import Settings
from fraud_spark.features.steps.base import Step

Margin = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Training:
    """Prepared rows. `size` and `bad` count those marked as fitting; the rest are held out."""

    rows: DataFrame
    size: int
    bad: int
    workers: int
    seed: int


class Predictor(BaseModel):
    """A fitted model as plain values, which runs without Spark."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64"
    )

    @abstractmethod
    def load(self) -> Margin:
        """The function from a feature matrix to one number a row, on the scale of log-odds."""

    @abstractmethod
    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        """The function from a feature matrix to what each cell adds, beside an ordinary row."""


class Learner(Settings):
    """The fields of a learner are its `params`."""

    @property
    def uses_barrier(self) -> bool:
        """Whether all the workers of a fit must run at the same time."""
        return False

    @abstractmethod
    def default_steps(self) -> Sequence[Step]: ...

    @abstractmethod
    def fit(self, training: Training) -> Predictor: ...

    def settled(self, fold_fits: Sequence[Predictor]) -> Self:
        """The learner for a last fit with no rows held out, given what the folds chose."""
        return self
