"""Fisher's linear discriminant as a model."""

from pydantic import Field

from fraud_spark.features.preprocessing.lda import Discriminant
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.models.learners.base import DenseLearner, TrainingSet


class LinearDiscriminant(DenseLearner):
    shrinkage: float = Field(1e-4, ge=0, le=1)

    def fit(self, training: TrainingSet) -> LinearModel:
        lda = Discriminant.of(training.blocks.only(fitting=True), self.shrinkage)
        return LinearModel(intercept=lda.offset, coefficients=lda.direction.tolist(), soften=True)
