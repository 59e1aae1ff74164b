"""What an autoencoder cannot reconstruct."""

from pydantic import PositiveInt

from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import numbers_of
from fraud_spark.features.preprocessing.autoencoder import AutoencoderParams
from fraud_spark.inference.predictors.anomaly import AutoencoderErrorModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.names import FITTING


class AutoencoderError(AutoencoderParams, AnomalyDetector):
    extra = "neural"

    hidden: tuple[PositiveInt, ...] = (32,)
    components: PositiveInt | None = None

    def fit(self, training: TrainingSet) -> AutoencoderErrorModel:
        sample = sample_of(training.rows.where(FITTING)).matrix
        size = self.components or max(1, min(8, len(numbers_of(training.rows)) // 4))
        return AutoencoderErrorModel(network=self.dense(sample, self.hidden, size, training.seed))
