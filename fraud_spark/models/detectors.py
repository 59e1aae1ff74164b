"""Models that need no labels. Each says how far a row is from what it would have expected."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, cast

import numpy as np
from pydantic import Field, PositiveInt
from pyspark.ml.clustering import KMeans
from pyspark.ml.regression import LinearRegression

from fraud_spark import session
from fraud_spark.data import headers
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import numbers_of, packed
from fraud_spark.features.networks import Descent, Network
from fraud_spark.features.radial import squared_distances
from fraud_spark.features.steps import Components, Impute, OneHot, Pca, Scale
from fraud_spark.features.steps.base import Step
from fraud_spark.features.steps.pca import Reduction
from fraud_spark.models.base import Learner, Margin, Predictor, Training
from fraud_spark.names import FITTING, VECTOR

_FLOOR = 1e-6
_ERROR_VARIANCE = 0.5


class Detector(Learner):
    takes_weights: ClassVar[bool] = False

    @property
    def needs_labels(self) -> bool:
        return False

    def default_steps(self) -> Sequence[Step]:
        # What is far out is what these look for, so it is hardly clipped. A flag for gaps would
        # make every row with a rare gap the oddest.
        return Impute(flags=False), OneHot(), Scale(clip=50)


class Errors(Predictor):
    """The margin is the logarithm of a row's squared errors, added up."""

    precision: ClassVar[type] = np.float64
    unit: ClassVar[str] = "squared error"

    @abstractmethod
    def errors(self, matrix: np.ndarray) -> np.ndarray: ...

    def load(self) -> Margin:
        return lambda matrix: np.log((self.errors(matrix) ** 2).sum(axis=1) + _FLOOR)

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda matrix: self.errors(matrix) ** 2


class Centres(Errors):
    kind: Literal["centres"] = "centres"
    centres: list[list[float]]

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        centres = np.array(self.centres)
        return matrix - centres[squared_distances(matrix, centres).argmin(axis=1)]


class KMeansDistance(Detector):
    n_clusters: int = Field(8, ge=2, le=1000)
    max_iter: int = Field(20, ge=1)
    min_share: float = Field(0.01, ge=0, lt=1)
    """Odd rows gather in a small cluster of their own, near whose centre they would look usual."""

    def fit(self, training: Training) -> Centres:
        model = KMeans(
            featuresCol=VECTOR, k=self.n_clusters, maxIter=self.max_iter, seed=training.seed
        ).fit(training.vectors)
        sizes = np.array(model.summary.clusterSizes)
        usual = sizes >= min(self.min_share * sizes.sum(), sizes.max())
        centres = [
            c.tolist() for c, kept in zip(model.clusterCenters(), usual, strict=False) if kept
        ]
        return Centres(centres=centres)


class Projection(Errors):
    kind: Literal["projection"] = "projection"
    components: Components

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        return matrix - self.components.restored(matrix)


class PcaError(Reduction, Detector):
    def fit(self, training: Training) -> Projection:
        variance = None if self.components else self.variance or _ERROR_VARIANCE
        pca = Pca(components=self.components, variance=variance)
        kernel = cast(Components, pca.fit(training.rows.where(FITTING), training.seed).kernel)
        if len(kernel.loadings[0]) == training.width:
            raise BadInput(
                f"with all {training.width} components, every row is rebuilt without error. "
                "Keep fewer or, with one column, use another kind."
            )
        return Projection(components=kernel)


class Bottleneck(Errors):
    kind: Literal["bottleneck"] = "bottleneck"
    network: Network

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        return self.network.errors(matrix)


class AutoencoderError(Descent, Detector):
    extra = "neural"

    hidden: tuple[PositiveInt, ...] = (32,)
    components: PositiveInt | None = None

    def fit(self, training: Training) -> Bottleneck:
        sample = sample_of(training.rows.where(FITTING)).matrix
        size = self.components or max(1, min(8, len(numbers_of(training.rows)) // 4))
        return Bottleneck(network=self.dense(sample, self.hidden, size, training.seed))


class Residual(Predictor):
    """`matrix @ coefficients + intercept` is the residual, in its standard deviations."""

    precision: ClassVar[type] = np.float64
    unit: ClassVar[str] = "standard deviations of the residual"

    kind: Literal["residual"] = "residual"
    intercept: float
    coefficients: list[float]

    def load(self) -> Margin:
        return lambda matrix: 2 * np.log1p(np.abs(self._residual(matrix)))

    def terms(self, usual: np.ndarray, exact: bool) -> Margin:
        return lambda matrix: (
            np.sign(self._residual(matrix))[:, None] * (matrix - usual) * self.coefficients
        )

    def _residual(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ np.array(self.coefficients) + self.intercept


class RegressionResidual(Detector):
    target: str | None = None
    predictors: tuple[str, ...] = ()

    def fit(self, training: Training) -> Residual:
        rows, numbers = training.rows.where(FITTING), numbers_of(training.rows)
        if not numbers:
            raise BadInput("there is no number to predict.")
        unnamed = training.amount if training.amount in numbers else numbers[0]
        target = number_named(self.target or str(unnamed), numbers, "target")
        named = [number_named(name, numbers, "predictors") for name in self.predictors]
        others = [name for name in dict.fromkeys(named or numbers) if name != target]
        rows = rows.drop(VECTOR) if named else rows
        if not others and VECTOR not in rows.columns:
            raise BadInput(f'there is no other column to predict "{target}" from.')
        # A little ridge, since one-hot columns add up to a constant.
        regression = LinearRegression(featuresCol=VECTOR, labelCol=target, regParam=1e-6)
        model = regression.fit(session.materialised(packed(rows, others).select(target, VECTOR)))
        places = [*map(numbers.index, others), *range(len(numbers), training.width)]
        slopes, coefficients = model.coefficients.toArray(), np.zeros(training.width)
        coefficients[places[: len(slopes)]], coefficients[numbers.index(target)] = -slopes, 1
        spread = max(model.summary.rootMeanSquaredError, _FLOOR)
        return Residual(
            intercept=-model.intercept / spread, coefficients=(coefficients / spread).tolist()
        )


def number_named(name: str, numbers: Sequence[str], setting: str) -> str:
    if found := name if name in numbers else headers.find(name, numbers):
        return found
    raise BadInput(
        f'{setting} names "{name}", which is no numeric feature.{did_you_mean(name, numbers)}'
    )
