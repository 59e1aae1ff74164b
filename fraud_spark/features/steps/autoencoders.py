"""Replaces the features with an autoencoder's code for them."""

from functools import partial
from typing import Literal

from pydantic import PositiveInt
from pyspark.sql import DataFrame

from fraud_spark.features.blocks import sample_of
from fraud_spark.features.columns import Batch, mixed
from fraud_spark.features.in_tasks import applied
from fraud_spark.features.networks import Descent, Network
from fraud_spark.features.steps.base import FittedStage, Kernel, Step


class Code(Kernel):
    kind: Literal["autoencoder"] = "autoencoder"
    network: Network

    def apply(self, batch: Batch) -> Batch:
        return mixed(batch.size, "code", self.network.code(batch.matrix(float)))


class Autoencoder(Descent, Step):
    slot = "autoencoder"
    needs_dense = True
    extra = "neural"

    hidden: tuple[PositiveInt, ...] = (32,)
    components: PositiveInt = 8

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        return _stage(self.dense(sample_of(rows).matrix, self.hidden, self.components, seed))


class ConvAutoencoder(Descent, Step):
    """The columns, in their order, are taken as a signal."""

    slot = "autoencoder"
    needs_dense = True
    extra = "neural"

    filters: tuple[PositiveInt, PositiveInt] = (8, 2)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        return _stage(self.convolutional(sample_of(rows).matrix, self.filters, seed))


def _stage(network: Network) -> FittedStage:
    kernel = Code(network=network)
    return FittedStage(kernel, partial(applied, apply=kernel.apply))
