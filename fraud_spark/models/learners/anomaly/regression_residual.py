"""How far one number is from its linear prediction."""

import numpy as np
from pyspark.ml.regression import LinearRegression

from fraud_spark.errors import BadInput
from fraud_spark.features.columns import assemble
from fraud_spark.inference.predictors.anomaly import EPSILON, ResidualModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.names import VECTOR
from fraud_spark.runtime.frames import checkpoint


class RegressionResidual(AnomalyDetector):
    target: str | None = None
    predictors: tuple[str, ...] = ()

    def fit(self, training: TrainingSet) -> ResidualModel:
        numbers, names = training.numbers, [feature.name for feature in training.features]
        if not numbers:
            raise BadInput("there is no number to predict.")
        default = training.amount if training.amount in numbers else numbers[0]
        target = names[training.position(self.target or str(default), "target")]
        given = [names[training.position(name, "predictors")] for name in self.predictors]
        predictors = [name for name in dict.fromkeys(given or names) if name != target]
        if not predictors:
            raise BadInput(f'there is no other column to predict "{target}" from.')
        rows = training.fitting_rows.drop(VECTOR) if given else training.fitting_rows
        rows = assemble(rows, [name for name in predictors if name in numbers])
        # A little ridge, since one-hot columns add up to a constant.
        regression = LinearRegression(featuresCol=VECTOR, labelCol=target, regParam=1e-6)
        model = regression.fit(checkpoint(rows.select(target, VECTOR)))
        slopes = dict(zip(predictors, -model.coefficients.toArray(), strict=True)) | {target: 1}
        coefficients = np.array([slopes.get(name, 0) for name in names])
        spread = max(model.summary.rootMeanSquaredError, EPSILON)
        return ResidualModel(
            intercept=-model.intercept / spread, coefficients=(coefficients / spread).tolist()
        )
