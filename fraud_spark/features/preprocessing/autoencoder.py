"""Trains autoencoders with JAX, and replaces the features with their code."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt
from pyspark.sql import DataFrame

from fraud_spark.config.base import Settings
from fraud_spark.errors import BadInput
from fraud_spark.features.blocks import sample_of
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.inference.transforms.autoencoder import (
    KERNEL_SIZE,
    POOLS,
    AutoencoderNetwork,
    Shape,
    Weights,
    reconstruct,
)
from fraud_spark.inference.transforms.reduction import EncoderModel


class AutoencoderParams(Settings):
    """How an autoencoder is trained."""

    epochs: int = Field(20, ge=1, le=10_000)
    batch_size: int = Field(256, ge=1)
    learning_rate: float = Field(0.003, gt=0)

    def dense(
        self, sample: np.ndarray, hidden: Sequence[int], code: int, seed: int
    ) -> AutoencoderNetwork:
        width = sample.shape[1]
        sizes = [*pairwise([width, *hidden, code, *reversed(hidden), width])]
        scales = np.zeros(width), np.ones(width)
        return self._train("dense", sizes, len(hidden) + 1, sample, scales, seed)

    def convolutional(
        self, sample: np.ndarray, filters: tuple[int, int], seed: int
    ) -> AutoencoderNetwork:
        channels = [1, *filters, *reversed(filters), 1]
        sizes = [(KERNEL_SIZE * before, after) for before, after in pairwise(channels)]
        spans = np.ptp(sample, axis=0)
        scales = sample.min(axis=0), 1 / np.where(spans > 0, spans, np.inf)
        return self._train("convolutional", sizes, POOLS, sample, scales, seed)

    def _train(
        self,
        shape: Shape,
        sizes: Sequence[tuple[int, int]],
        encoders: int,
        sample: np.ndarray,
        scales: tuple[np.ndarray, np.ndarray],
        seed: int,
    ) -> AutoencoderNetwork:
        import jax
        import optax

        random, optimiser = np.random.default_rng(seed), optax.adam(self.learning_rate)
        scaled = ((sample - scales[0]) * scales[1]).astype(np.float32)
        layers = [
            (
                random.normal(0, size[0] ** -0.5, size).astype(np.float32),
                np.zeros(size[1], np.float32),
            )
            for size in sizes
        ]

        def loss(layers: Weights, rows: Any) -> Any:
            return ((reconstruct(jax.numpy, shape, layers, encoders, rows) - rows) ** 2).mean()

        def update_step(state: Any, rows: Any) -> Any:
            value, gradient = jax.value_and_grad(loss)(state[0], rows)
            change, momentum = optimiser.update(gradient, state[1])
            return (optax.apply_updates(state[0], change), momentum), value

        epoch = jax.jit(lambda state, batches: jax.lax.scan(update_step, state, batches))
        size = min(self.batch_size, len(scaled))
        state, losses = (layers, optimiser.init(layers)), []
        for _ in range(self.epochs):
            order = random.permutation(len(scaled))[: len(scaled) // size * size]
            state, values = epoch(state, scaled[order.reshape(-1, size)])
            losses.append(float(values.mean()))
        if not np.isfinite(losses[-1]):
            raise BadInput("the autoencoder diverged. Lower its learning_rate.")
        return AutoencoderNetwork(
            shape=shape,
            low=scales[0].tolist(),
            factor=scales[1].tolist(),
            weights=[weights.tolist() for weights, _ in state[0]],
            biases=[biases.tolist() for _, biases in state[0]],
            encoders=encoders,
            losses=losses,
        )


class Autoencoder(AutoencoderParams, Step):
    slot = "autoencoder"
    needs_dense = True
    extra = "neural"

    hidden: tuple[PositiveInt, ...] = (32,)
    components: PositiveInt = 8

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        network = self.dense(sample_of(rows).matrix, self.hidden, self.components, seed)
        return FittedStage(EncoderModel(network=network))


class ConvAutoencoder(AutoencoderParams, Step):
    """The columns, in their order, are taken as a signal."""

    slot = "autoencoder"
    needs_dense = True
    extra = "neural"

    filters: tuple[PositiveInt, PositiveInt] = (8, 2)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        network = self.convolutional(sample_of(rows).matrix, self.filters, seed)
        return FittedStage(EncoderModel(network=network))
