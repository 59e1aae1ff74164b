"""What an autoencoder cannot reconstruct."""

from pydantic import PositiveInt

from fraud_spark.features.preprocessing.autoencoder import AutoencoderParams
from fraud_spark.inference.predictors.anomaly import AutoencoderErrorModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import TrainingSet


class AutoencoderError(AutoencoderParams, AnomalyDetector):
    extra = "neural"

    hidden: tuple[PositiveInt, ...] = (32,)
    components: PositiveInt | None = None

    def fit(self, training: TrainingSet) -> AutoencoderErrorModel:
        sample = training.sample().matrix
        size = self.components or max(1, min(8, len(training.numbers) // 4))
        return AutoencoderErrorModel(network=self.dense(sample, self.hidden, size, training.seed))
