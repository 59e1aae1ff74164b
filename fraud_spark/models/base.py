"""The one interface that every kind of model stands behind."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.base import Settings
from fraud_spark.config.search import Space
from fraud_spark.features.blocks import Blocks
from fraud_spark.features.columns import numbers_of, packed, width_of
from fraud_spark.features.steps.base import Step
from fraud_spark.names import FIT_WEIGHT, FITTING, LABEL, SAMPLED, VECTOR

Margin = Callable[[np.ndarray], np.ndarray]
Share = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class Training:
    """Prepared rows. The counts are of those marked as fitting; the rest are held out."""

    rows: DataFrame
    size: int
    bad: int
    weight: float
    rate: float
    """The share of the weight that the bad rows have."""
    workers: int
    seed: int
    amount: str | None = None
    reused: bool = False
    """Whether several fits will read these rows."""
    _forms: session.Shared = field(default_factory=session.Shared, init=False, repr=False)

    @property
    def width(self) -> int:
        return width_of(self.rows)

    @property
    def blocks(self) -> Blocks:
        """For XGBoost and numpy, with the held-out rows."""
        blocks = Blocks.of(self.rows)
        return self._forms.get("blocks", blocks.packed) if self.reused else blocks

    @property
    def vectors(self) -> DataFrame:
        """For Spark ML, without the held-out rows.

        Each of its iterations is a job, and would otherwise ship the whole preparation with it.
        """

        def assembled() -> DataFrame:
            rows = packed(self.rows.where(FITTING), numbers_of(self.rows))
            own = [F.col(n) for n in (LABEL, SAMPLED, FIT_WEIGHT) if n in rows.columns]
            # Marked as categories, one-hot columns crash LightGBM on more than one executor.
            plain = F.col(VECTOR).alias(VECTOR, metadata={"ml_attr": {"num_attrs": self.width}})
            return session.materialised(rows.select(*own, plain))

        return self._forms.get("vectors", assembled)

    @property
    def columns(self) -> dict[str, Any]:
        """The arguments that point a Spark ML estimator at `vectors`."""
        weights = {"weightCol": FIT_WEIGHT} if FIT_WEIGHT in self.rows.columns else {}
        return {"featuresCol": VECTOR, "labelCol": LABEL} | weights


class Predictor(BaseModel):
    """A fitted model as plain values, which runs without Spark."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64"
    )

    precision: ClassVar[type] = np.float32
    """Of the matrix that it takes."""

    unit: ClassVar[str] = "log-odds"
    """Of its terms."""

    @property
    def decision(self) -> float | None:
        """The margin from which it calls a row bad, if that is part of the model itself."""
        return None

    @abstractmethod
    def load(self) -> Margin:
        """The function from a feature matrix to one number a row, of about the size of log-odds."""

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        """The function from a feature matrix to what each cell adds, beside an ordinary row.

        A model that is no sum of such terms leaves this out.
        """
        raise NotImplementedError


class Kind(Settings):
    """The fields of a kind are its `params`."""


class Learner(Kind):
    """A kind that is fitted on prepared rows."""

    space: ClassVar[Space] = {}
    """What a search tries unless it is told otherwise."""

    takes_weights: ClassVar[bool] = True
    """If not, it is given rows that were drawn by their weights."""

    extra: ClassVar[str | None] = None
    """The optional part of the package that fitting needs."""

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def uses_barrier(self) -> bool:
        """Whether all the workers of a fit must run at the same time."""
        return False

    @property
    def uses_gpu(self) -> bool:
        return False

    @abstractmethod
    def default_steps(self) -> Sequence[Step]: ...

    @abstractmethod
    def fit(self, training: Training) -> Predictor: ...

    def settled(self, fold_fits: Sequence[Predictor]) -> Self:
        """The learner for a last fit with no rows held out, given what the folds chose."""
        return self


def softened(log_odds: np.ndarray) -> np.ndarray:
    """In the same order, but of a size that calibration resolves: naive Bayes claims thousands."""
    return 3 * np.arcsinh(log_odds / 3)
