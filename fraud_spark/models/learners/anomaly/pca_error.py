"""What the leading principal components leave out."""

from typing import cast

from fraud_spark.errors import BadInput
from fraud_spark.features.preprocessing.pca import Pca, Reduction
from fraud_spark.inference.predictors.anomaly import PcaErrorModel
from fraud_spark.inference.transforms.reduction import PcaModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import TrainingSet

_ERROR_VARIANCE = 0.5


class PcaError(Reduction, AnomalyDetector):
    def fit(self, training: TrainingSet) -> PcaErrorModel:
        variance = None if self.components else self.variance or _ERROR_VARIANCE
        pca = Pca(components=self.components, variance=variance)
        model = cast(PcaModel, pca.fit(training.fitting_rows, training.seed).fitted_transform)
        if len(model.loadings[0]) == training.width:
            raise BadInput(
                f"with all {training.width} components, every row is rebuilt without error. "
                "Keep fewer or, with one column, use another kind."
            )
        return PcaErrorModel(components=model)
