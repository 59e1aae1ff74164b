"""The one interface that every kind of model stands behind."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.config.base import Settings
from fraud_spark.config.search import Space
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.features.blocks import Block, Blocks, sample_of
from fraud_spark.features.columns import Feature, assemble, features_of, numbers_of
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.kinds import DENSE, FOR_TREES
from fraud_spark.inference.predictors.base import Predictor
from fraud_spark.names import FIT_WEIGHT, FITTING, LABEL, RULE, SAMPLED, VECTOR
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.threads import SharedCache

Share = Annotated[float, Field(gt=0, le=1)]


def condition_column(sql: str) -> str:
    return RULE + sha256(sql.encode()).hexdigest()[:12]


@dataclass
class TrainingSet:
    """Preprocessed rows. The counts are of those marked as fitting; the rest are held out."""

    rows: DataFrame
    size: int
    bad: int
    weight: float
    rate: float
    """The share of the weight that the bad rows have."""
    workers: int
    seed: int
    amount: str | None = None
    transforms: Sequence[Any] = ()
    """What the steps that made these rows have learned."""
    class_weighted: bool = False
    """Whether the weights set the classes apart, as downsampling and the user's own do."""
    threads: int = 1
    """That a fit in one task may use."""
    _persisted: bool = field(default=False, init=False)
    _cache: SharedCache = field(default_factory=SharedCache, init=False, repr=False)

    @property
    def counts(self) -> ClassCounts:
        return ClassCounts(self.size, self.bad)

    @cached_property
    def features(self) -> list[Feature]:
        """The name and source of each column of the matrix that a predictor takes."""
        return features_of(self.rows)

    @property
    def width(self) -> int:
        return len(self.features)

    @property
    def numbers(self) -> list[str]:
        """The features that are columns of `rows`. They lead the matrix."""
        return numbers_of(self.rows)

    def position(self, name: str, setting: str) -> int:
        """Where the number that a setting names is in the matrix."""
        numbers = self.numbers
        if match := name if name in numbers else column_names.find(name, numbers):
            return [feature.name for feature in self.features].index(match)
        raise BadInput(
            f'{setting} names "{name}", which is no numeric feature.{did_you_mean(name, numbers)}'
        )

    def persist(self) -> Self:
        """For several fits: `blocks` is then computed once, when it is first read."""
        self._persisted = True
        return self

    @property
    def fitting_rows(self) -> DataFrame:
        return self.rows.where(FITTING)

    def sample(self) -> Block:
        return sample_of(self.fitting_rows)

    @property
    def blocks(self) -> Blocks:
        """For XGBoost and numpy, with the held-out rows."""
        blocks = Blocks.of(self.rows)
        return self._cache.get("blocks", blocks.packed) if self._persisted else blocks

    @property
    def vectors(self) -> DataFrame:
        """For Spark ML, without the held-out rows.

        Each of its iterations is a job, and would otherwise ship the whole preprocessing with it.
        """

        def assembled() -> DataFrame:
            rows = assemble(self.fitting_rows, self.numbers)
            internal = [F.col(n) for n in (LABEL, SAMPLED, FIT_WEIGHT) if n in rows.columns]
            # Marked as categories, one-hot columns crash LightGBM on more than one executor.
            plain = F.col(VECTOR).alias(VECTOR, metadata={"ml_attr": {"num_attrs": self.width}})
            return checkpoint(rows.select(*internal, plain))

        return self._cache.get("vectors", assembled)

    @property
    def columns(self) -> dict[str, Any]:
        """The arguments that point a Spark ML estimator at `vectors`."""
        weights = {"weightCol": FIT_WEIGHT} if FIT_WEIGHT in self.rows.columns else {}
        return {"featuresCol": VECTOR, "labelCol": LABEL} | weights


class ModelKind(Settings):
    """The fields of a kind are its `params`."""

    takes: ClassVar[frozenset[str]] = frozenset({"steps", "search", "detectors"})
    """The other keys that a model of this kind may have in the config."""

    is_detector: ClassVar[bool] = False
    """Whether it never sees a label, so that its scores can be features of other models."""


class Learner(ModelKind):
    """A kind that is fitted on preprocessed rows."""

    space: ClassVar[Space] = {}
    """What a search tries unless it is told otherwise."""

    takes_weights: ClassVar[bool] = True
    """If not, it is given rows that were drawn by their weights."""

    extra: ClassVar[str | None] = None
    """The optional part of the package that fitting needs."""

    @property
    def needs_labels(self) -> bool:
        return not self.is_detector

    @property
    def uses_barrier(self) -> bool:
        """Whether all the workers of a fit must run at the same time."""
        return False

    @property
    def uses_gpu(self) -> bool:
        return False

    @property
    def sql_conditions(self) -> Mapping[str, str]:
        """The users' SQL that it reads, by name."""
        return {}

    @property
    def condition_columns(self) -> list[str]:
        """Of `sql_conditions`. They follow the features in the matrix."""
        return list(dict.fromkeys(map(condition_column, self.sql_conditions.values())))

    def needs_synapseml(self, local: bool) -> bool:
        return False

    def default_steps(self) -> Sequence[Step]:
        return FOR_TREES

    @abstractmethod
    def fit(self, training: TrainingSet) -> Predictor: ...

    def settled(self, training: TrainingSet) -> Self:
        """With the defaults that it takes on these rows, so that a refit on more keeps them."""
        return self

    def for_refit(self, fold_fits: Sequence[Predictor]) -> Self:
        """The learner for a last fit with no rows held out, given what the folds chose."""
        return self


class DenseLearner(Learner):
    def default_steps(self) -> Sequence[Step]:
        return DENSE
