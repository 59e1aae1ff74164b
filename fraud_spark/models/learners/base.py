"""The one interface that every kind of model stands behind."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.config.base import Settings
from fraud_spark.config.search import Space
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.features.blocks import Blocks
from fraud_spark.features.columns import assemble, numbers_of, width_of
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.kinds import DENSE
from fraud_spark.inference.predictors.base import Predictor
from fraud_spark.names import FIT_WEIGHT, FITTING, LABEL, SAMPLED, VECTOR
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import SharedCache

Share = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class TrainingSet:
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
    _forms: SharedCache = field(default_factory=SharedCache, init=False, repr=False)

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
            rows = assemble(self.rows.where(FITTING), numbers_of(self.rows))
            own = [F.col(n) for n in (LABEL, SAMPLED, FIT_WEIGHT) if n in rows.columns]
            # Marked as categories, one-hot columns crash LightGBM on more than one executor.
            plain = F.col(VECTOR).alias(VECTOR, metadata={"ml_attr": {"num_attrs": self.width}})
            return checkpoint(rows.select(*own, plain))

        return self._forms.get("vectors", assembled)

    @property
    def columns(self) -> dict[str, Any]:
        """The arguments that point a Spark ML estimator at `vectors`."""
        weights = {"weightCol": FIT_WEIGHT} if FIT_WEIGHT in self.rows.columns else {}
        return {"featuresCol": VECTOR, "labelCol": LABEL} | weights


class ModelKind(Settings):
    """The fields of a kind are its `params`."""


class Learner(ModelKind):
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
    def fit(self, training: TrainingSet) -> Predictor: ...

    def settled(self, fold_fits: Sequence[Predictor]) -> Self:
        """The learner for a last fit with no rows held out, given what the folds chose."""
        return self


def number_named(name: str, numbers: Sequence[str], setting: str) -> str:
    if found := name if name in numbers else column_names.find(name, numbers):
        return found
    raise BadInput(
        f'{setting} names "{name}", which is no numeric feature.{did_you_mean(name, numbers)}'
    )


class DenseLearner(Learner):
    def default_steps(self) -> Sequence[Step]:
        return DENSE
