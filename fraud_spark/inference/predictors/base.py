"""What every fitted model provides."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from fraud_spark.inference.transforms.batch import FeatureBatch

Margin = Callable[[np.ndarray], np.ndarray]


class Predictor(BaseModel):
    """A fitted model as plain values, which runs without Spark."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64"
    )

    precision: ClassVar[type] = np.float32
    """Of the matrix that it takes."""

    @property
    def unit(self) -> str:
        """Of its terms."""
        return "log-odds"

    @property
    def max_exact_rows(self) -> int:
        """How many rows get their exact terms in about a second."""
        return sys.maxsize

    def describe_terms(self, exact: bool) -> str:
        return "The model's exact terms, beside a typical row"

    @property
    def decision(self) -> float | None:
        """The margin from which it calls a row bad, if that is part of the model itself."""
        return None

    @staticmethod
    def features(inputs: FeatureBatch, members: Mapping[str, np.ndarray]) -> FeatureBatch:
        """What its pipeline's steps start from, given the inputs and the members' scores."""
        scores = {name: values.astype(np.float32) for name, values in members.items()}
        return replace(inputs, numbers=inputs.numbers | scores)

    @abstractmethod
    def load(self) -> Margin:
        """The function from a feature matrix to one number a row, of about the size of log-odds."""

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        """The function from a feature matrix to what each cell adds, beside an ordinary row.

        A model that is no sum of such terms leaves this out.
        """
        raise NotImplementedError


def compress_log_odds(log_odds: np.ndarray) -> np.ndarray:
    """In the same order, but of a size that calibration resolves: naive Bayes claims thousands."""
    return 3 * np.arcsinh(log_odds / 3)
