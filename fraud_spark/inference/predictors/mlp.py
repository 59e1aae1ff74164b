"""A multilayer perceptron."""

from typing import Literal

import numpy as np

from fraud_spark.inference.predictors.base import Margin, Predictor


class MlpModel(Predictor):
    kind: Literal["layers"] = "layers"
    weights: list[list[list[float]]]
    biases: list[list[float]]
    losses: list[float]
    """The log loss on the training rows after each iteration."""

    def load(self) -> Margin:
        layers = [
            (np.array(w), np.array(b)) for w, b in zip(self.weights, self.biases, strict=True)
        ]

        def margin(signal: np.ndarray) -> np.ndarray:
            for weights, biases in layers[:-1]:
                signal = (1 + np.tanh((signal @ weights + biases) / 2)) / 2
            good, bad = (signal @ layers[-1][0] + layers[-1][1]).T
            return bad - good

        return margin
