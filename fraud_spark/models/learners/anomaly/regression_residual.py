"""How far one number is from its linear prediction."""

import numpy as np
from pyspark.ml.regression import LinearRegression

from fraud_spark.errors import BadInput
from fraud_spark.features.columns import assemble, numbers_of
from fraud_spark.inference.predictors.anomaly import EPSILON, ResidualModel
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import TrainingSet, number_named
from fraud_spark.names import FITTING, VECTOR
from fraud_spark.runtime.frames import checkpoint


class RegressionResidual(AnomalyDetector):
    target: str | None = None
    predictors: tuple[str, ...] = ()

    def fit(self, training: TrainingSet) -> ResidualModel:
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
        model = regression.fit(checkpoint(assemble(rows, others).select(target, VECTOR)))
        places = [*map(numbers.index, others), *range(len(numbers), training.width)]
        slopes, coefficients = model.coefficients.toArray(), np.zeros(training.width)
        coefficients[places[: len(slopes)]], coefficients[numbers.index(target)] = -slopes, 1
        spread = max(model.summary.rootMeanSquaredError, EPSILON)
        return ResidualModel(
            intercept=-model.intercept / spread, coefficients=(coefficients / spread).tolist()
        )
