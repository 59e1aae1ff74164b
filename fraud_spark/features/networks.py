"""Autoencoders: trained with JAX, and run with numpy, so that scoring needs no extra.

One description of the layers serves both, given the array library as `xp`.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fraud_spark.config.base import Settings
from fraud_spark.errors import BadInput

_POOLS, _TAPS = 2, 3
Shape = Literal["dense", "convolutional"]
Layers = Sequence[tuple[Any, Any]]


class Network(BaseModel):
    """It sees `(row - low) * factor`. The first `encoders` layers make the code."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    shape: Shape
    low: list[float]
    factor: list[float]
    weights: list[list[list[float]]]
    biases: list[list[float]]
    encoders: int
    losses: list[float]
    """The mean squared error of each epoch."""

    @cached_property
    def _layers(self) -> Layers:
        return [(np.array(w), np.array(b)) for w, b in zip(self.weights, self.biases, strict=True)]

    def code(self, matrix: np.ndarray) -> np.ndarray:
        code = _encoded(np, self.shape, self._layers[: self.encoders], self._seen(matrix))
        return code.reshape(len(matrix), -1)

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        seen = self._seen(matrix)
        return _rebuilt(np, self.shape, self._layers, self.encoders, seen) - seen

    def _seen(self, matrix: np.ndarray) -> np.ndarray:
        return (matrix - np.array(self.low)) * np.array(self.factor)


class Descent(Settings):
    """How an autoencoder is trained."""

    epochs: int = Field(20, ge=1, le=10_000)
    batch_size: int = Field(256, ge=1)
    learning_rate: float = Field(0.003, gt=0)

    def dense(self, sample: np.ndarray, hidden: Sequence[int], code: int, seed: int) -> Network:
        width = sample.shape[1]
        sizes = [*pairwise([width, *hidden, code, *reversed(hidden), width])]
        scales = np.zeros(width), np.ones(width)
        return self._trained("dense", sizes, len(hidden) + 1, sample, scales, seed)

    def convolutional(self, sample: np.ndarray, filters: tuple[int, int], seed: int) -> Network:
        channels = [1, *filters, *reversed(filters), 1]
        sizes = [(_TAPS * before, after) for before, after in pairwise(channels)]
        spans = np.ptp(sample, axis=0)
        scales = sample.min(axis=0), 1 / np.where(spans > 0, spans, np.inf)
        return self._trained("convolutional", sizes, _POOLS, sample, scales, seed)

    def _trained(
        self,
        shape: Shape,
        sizes: Sequence[tuple[int, int]],
        encoders: int,
        sample: np.ndarray,
        scales: tuple[np.ndarray, np.ndarray],
        seed: int,
    ) -> Network:
        import jax
        import optax

        random, optimiser = np.random.default_rng(seed), optax.adam(self.learning_rate)
        seen = ((sample - scales[0]) * scales[1]).astype(np.float32)
        layers = [
            (
                random.normal(0, size[0] ** -0.5, size).astype(np.float32),
                np.zeros(size[1], np.float32),
            )
            for size in sizes
        ]

        def loss(layers: Layers, rows: Any) -> Any:
            return ((_rebuilt(jax.numpy, shape, layers, encoders, rows) - rows) ** 2).mean()

        def descend(state: Any, rows: Any) -> Any:
            value, gradient = jax.value_and_grad(loss)(state[0], rows)
            change, momentum = optimiser.update(gradient, state[1])
            return (optax.apply_updates(state[0], change), momentum), value

        epoch = jax.jit(lambda state, batches: jax.lax.scan(descend, state, batches))
        size = min(self.batch_size, len(seen))
        state, losses = (layers, optimiser.init(layers)), []
        for _ in range(self.epochs):
            order = random.permutation(len(seen))[: len(seen) // size * size]
            state, values = epoch(state, seen[order.reshape(-1, size)])
            losses.append(float(values.mean()))
        if not np.isfinite(losses[-1]):
            raise BadInput("the autoencoder diverged. Lower its learning_rate.")
        return Network(
            shape=shape,
            low=scales[0].tolist(),
            factor=scales[1].tolist(),
            weights=[weights.tolist() for weights, _ in state[0]],
            biases=[biases.tolist() for _, biases in state[0]],
            encoders=encoders,
            losses=losses,
        )


def _encoded(xp: Any, shape: Shape, layers: Layers, rows: Any) -> Any:
    if shape == "dense":
        return _dense(xp, layers, rows)
    signal = xp.pad(rows, ((0, 0), (0, -rows.shape[1] % 2**_POOLS)))[:, :, None]
    for layer in layers:
        signal = xp.tanh(_convolved(xp, layer, signal))
        signal = xp.maximum(signal[:, ::2], signal[:, 1::2])
    return signal


def _rebuilt(xp: Any, shape: Shape, layers: Layers, encoders: int, rows: Any) -> Any:
    signal = _encoded(xp, shape, layers[:encoders], rows)
    if shape == "dense":
        return _dense(xp, layers[encoders:], signal)
    for layer in layers[encoders:-1]:
        signal = xp.repeat(xp.tanh(_convolved(xp, layer, signal)), 2, axis=1)
    return _convolved(xp, layers[-1], signal)[:, : rows.shape[1], 0]


def _dense(xp: Any, layers: Layers, signal: Any) -> Any:
    """The last layer is linear, so that a row far from the others stays far."""
    for weights, biases in layers[:-1]:
        signal = xp.maximum(signal @ weights + biases, 0)
    return signal @ layers[-1][0] + layers[-1][1]


def _convolved(xp: Any, layer: tuple[Any, Any], signal: Any) -> Any:
    rows, length, _ = signal.shape
    padded = xp.pad(signal, ((0, 0), (1, 1), (0, 0)))
    windows = xp.concatenate([padded[:, tap : tap + length] for tap in range(_TAPS)], axis=2)
    return (windows.reshape(rows * length, -1) @ layer[0] + layer[1]).reshape(rows, length, -1)
