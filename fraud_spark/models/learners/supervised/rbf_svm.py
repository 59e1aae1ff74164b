"""An SVM with a radial kernel, approximated on some landmark rows (the Nyström method)."""

from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

from fraud_spark.config.search import Range, Space
from fraud_spark.features.arrow import as_lists
from fraud_spark.features.blocks import Block
from fraud_spark.inference.predictors.rbf_svm import RbfSvmModel, rbf_kernel
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.models.learners.supervised.linear_svm import LinearSvm
from fraud_spark.names import FIT_WEIGHT, LABEL, VECTOR
from fraud_spark.runtime.frames import checkpoint


class RbfSvm(LinearSvm):
    space: ClassVar[Space] = LinearSvm.space | {"gamma": Range(low=0.001, high=1, log=True)}

    n_components: int = Field(100, ge=2, le=2000)
    gamma: float | None = Field(None, gt=0)

    def fit(self, training: TrainingSet) -> RbfSvmModel:
        sample = training.sample()
        landmarks = self._landmarks(sample, training.seed)
        gamma = self.gamma or 1 / max(float(landmarks.var(axis=0).sum()), 1e-9)
        eigenvalues, eigenvectors = np.linalg.eigh(rbf_kernel(landmarks, landmarks, gamma))
        # In these coordinates, products of rows are the kernel, as far as the landmarks show it.
        nonzero = eigenvalues > 1e-6 * eigenvalues.max()
        basis = eigenvectors[:, nonzero] / np.sqrt(eigenvalues[nonzero])

        def project(block: Block) -> pa.RecordBatch:
            mapped = as_lists(rbf_kernel(block.matrix.astype(float), landmarks, gamma) @ basis)
            return pa.record_batch([block.label, block.weight, mapped], [LABEL, FIT_WEIGHT, VECTOR])

        schema = f"{LABEL} float, {FIT_WEIGHT} float, {VECTOR} array<double>"
        rows = training.blocks.only(fitting=True).map(project, schema)
        vectors = checkpoint(rows.withColumn(VECTOR, array_to_vector(F.col(VECTOR))))
        plane = self._fit_plane(vectors, training)
        return RbfSvmModel(
            landmarks=landmarks.tolist(),
            gamma=gamma,
            pull=(basis @ plane.coefficients).tolist(),
            intercept=plane.intercept,
        )

    def _landmarks(self, sample: Block, seed: int) -> np.ndarray:
        """Half for each class, or a rare one would have none near it. They are centres of
        clusters, which cover the rows better than a draw."""
        from sklearn.cluster import MiniBatchKMeans

        centres = []
        for label in (0, 1):
            rows = sample.matrix[sample.label == label].astype(float)
            if count := min(self.n_components // 2, len(rows)):
                clusters = MiniBatchKMeans(count, n_init=1, max_iter=3, random_state=seed)
                centres.append(clusters.fit(rows[:20_000]).cluster_centers_)
        return np.vstack(centres)
