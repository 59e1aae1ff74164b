"""Spark ML's multilayer perceptron."""

from itertools import pairwise
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from pyspark.ml.classification import MultilayerPerceptronClassifier
from pyspark.ml.linalg import Vectors

from fraud_spark.inference.predictors.mlp import MlpModel
from fraud_spark.models.learners.base import DenseLearner, TrainingSet
from fraud_spark.names import LABEL, VECTOR


class Mlp(DenseLearner):
    """Spark's takes no weights and has no penalty. Only its size and `max_iter` hold it back."""

    takes_weights: ClassVar[bool] = False

    hidden: tuple[PositiveInt, ...] = (16,)
    max_iter: int = Field(30, ge=1)
    tol: float = Field(1e-6, gt=0)

    def fit(self, training: TrainingSet) -> MlpModel:
        sizes = [training.width, *self.hidden, 2]
        model = MultilayerPerceptronClassifier(
            featuresCol=VECTOR,
            labelCol=LABEL,
            layers=sizes,
            maxIter=self.max_iter,
            tol=self.tol,
            blockSize=min(1024, max(32, training.size // 100)),
            initialWeights=Vectors.dense(_initial_weights(sizes, training)),
        ).fit(training.vectors)
        flat, weights, biases = model.weights.toArray(), [], []
        for before, after in pairwise(sizes):
            layer, flat = np.split(flat, [(before + 1) * after])
            weights.append(layer[:-after].reshape(before, after).tolist())
            biases.append(layer[-after:].tolist())
        return MlpModel(weights=weights, biases=biases, losses=model.summary().objectiveHistory)


def _initial_weights(sizes: list[int], training: TrainingSet) -> np.ndarray:
    """Near the base rate, or the first long step towards it saturates every unit."""
    random = np.random.default_rng(training.seed)
    layers = [
        np.append(random.normal(0, before**-0.5, before * after), np.zeros(after))
        for before, after in pairwise(sizes)
    ]
    layers[-1] *= 0.3
    layers[-1][-1] = np.log(training.rate / (1 - training.rate))
    return np.concatenate(layers)
