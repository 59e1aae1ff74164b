"""An autoencoder's layers. One description serves numpy and JAX, given the library as `xp`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

POOLS, KERNEL_SIZE = 2, 3
Shape = Literal["dense", "convolutional"]
Weights = Sequence[tuple[Any, Any]]


class AutoencoderNetwork(BaseModel, frozen=True, extra="forbid"):
    """It sees `(row - low) * factor`. The first `encoders` layers make the code."""

    shape: Shape
    low: list[float]
    factor: list[float]
    weights: list[list[list[float]]]
    biases: list[list[float]]
    encoders: int
    losses: list[float]
    """The mean squared error of each epoch."""

    @cached_property
    def _layers(self) -> Weights:
        return [(np.array(w), np.array(b)) for w, b in zip(self.weights, self.biases, strict=True)]

    def code(self, matrix: np.ndarray) -> np.ndarray:
        code = _encode(np, self.shape, self._layers[: self.encoders], self._scale(matrix))
        return code.reshape(len(matrix), -1)

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        scaled = self._scale(matrix)
        return reconstruct(np, self.shape, self._layers, self.encoders, scaled) - scaled

    def _scale(self, matrix: np.ndarray) -> np.ndarray:
        return (matrix - np.array(self.low)) * np.array(self.factor)


def _encode(xp: Any, shape: Shape, layers: Weights, rows: Any) -> Any:
    if shape == "dense":
        return _dense(xp, layers, rows)
    signal = xp.pad(rows, ((0, 0), (0, -rows.shape[1] % 2**POOLS)))[:, :, None]
    for layer in layers:
        signal = xp.tanh(_convolve(xp, layer, signal))
        signal = xp.maximum(signal[:, ::2], signal[:, 1::2])
    return signal


def reconstruct(xp: Any, shape: Shape, layers: Weights, encoders: int, rows: Any) -> Any:
    signal = _encode(xp, shape, layers[:encoders], rows)
    if shape == "dense":
        return _dense(xp, layers[encoders:], signal)
    for layer in layers[encoders:-1]:
        signal = xp.repeat(xp.tanh(_convolve(xp, layer, signal)), 2, axis=1)
    return _convolve(xp, layers[-1], signal)[:, : rows.shape[1], 0]


def _dense(xp: Any, layers: Weights, signal: Any) -> Any:
    """The last layer is linear, so that a row far from the others stays far."""
    for weights, biases in layers[:-1]:
        signal = xp.maximum(signal @ weights + biases, 0)
    return signal @ layers[-1][0] + layers[-1][1]


def _convolve(xp: Any, layer: tuple[Any, Any], signal: Any) -> Any:
    rows, length, _ = signal.shape
    padded = xp.pad(signal, ((0, 0), (1, 1), (0, 0)))
    windows = xp.concatenate([padded[:, tap : tap + length] for tap in range(KERNEL_SIZE)], axis=2)
    return (windows.reshape(rows * length, -1) @ layer[0] + layer[1]).reshape(rows, length, -1)
