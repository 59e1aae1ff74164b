"""Principal components of all the features, centred."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field, model_validator
from pyspark.ml.feature import PCA, StandardScaler
from pyspark.sql import DataFrame

from fraud_spark.errors import BadInput
from fraud_spark.features.columns import assemble, numbers_of
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.sample import in_one_task
from fraud_spark.inference.transforms.reduction import PcaModel
from fraud_spark.names import VECTOR
from fraud_spark.runtime.frames import checkpoint

DEFAULT_VARIANCE = 0.95


class Reduction(BaseModel):
    """How many components to keep: a number, or enough for a share of the variance."""

    components: int | None = Field(None, ge=1)
    variance: float | None = Field(None, gt=0, le=1)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.components and self.variance:
            raise ValueError("give `components` or `variance`, not both.")
        return self


class Pca(Reduction, Step):
    slot = "pca"
    needs_dense = True

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        sample = assemble(in_one_task(rows), numbers_of(rows))
        # Spark's PCA centres when it fits but not when it transforms.
        centre = StandardScaler(
            withMean=True, withStd=False, inputCol=VECTOR, outputCol="_centred"
        ).fit(sample)
        centred = checkpoint(centre.transform(sample).select("_centred"))
        width = len(centre.mean)
        if (self.components or 0) > width:
            raise BadInput(
                f"pca asks for {self.components} components of only {width} features. "
                "Lower `components`, or give `variance`."
            )
        pca = PCA(k=self.components or width, inputCol="_centred", outputCol="_components")
        model = pca.fit(centred)
        explained = model.explainedVariance.toArray()
        if not self.components:
            short = np.cumsum(explained) < (self.variance or DEFAULT_VARIANCE) - 1e-9
            model = pca.setK(min(width, int(short.sum()) + 1)).fit(centred)

        def transform(rows: DataFrame) -> DataFrame:
            reduced = model.transform(centre.transform(assemble(rows, numbers_of(rows))))
            return reduced.drop(VECTOR, "_centred").withColumnRenamed("_components", VECTOR)

        fitted_transform = PcaModel(
            means=centre.mean.toArray().tolist(),
            loadings=model.pc.toArray().tolist(),
            explained_variance=explained.tolist(),
        )
        return FittedStage(fitted_transform, transform)
