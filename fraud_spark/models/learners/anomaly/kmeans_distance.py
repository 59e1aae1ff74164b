"""The distance to the nearest k-means centre."""

import numpy as np
from pydantic import Field
from pyspark.ml.clustering import KMeans

from fraud_spark.inference.predictors.anomaly import KMeansModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.names import VECTOR


class KMeansDistance(AnomalyDetector):
    n_clusters: int = Field(8, ge=2, le=1000)
    max_iter: int = Field(20, ge=1)
    min_share: float = Field(0.01, ge=0, lt=1)
    """Odd rows gather in a small cluster of their own, near whose centre they would look usual."""

    def fit(self, training: TrainingSet) -> KMeansModel:
        model = KMeans(
            featuresCol=VECTOR, k=self.n_clusters, maxIter=self.max_iter, seed=training.seed
        ).fit(training.vectors)
        sizes = np.array(model.summary.clusterSizes)
        usual = sizes >= min(self.min_share * sizes.sum(), sizes.max())
        centres = [
            c.tolist() for c, kept in zip(model.clusterCenters(), usual, strict=False) if kept
        ]
        return KMeansModel(centres=centres)
