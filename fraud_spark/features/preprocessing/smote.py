"""SMOTE: new rows of the minority class, each between a real one and one of its nearest."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from pyspark.sql import DataFrame

from fraud_spark.features.arrow import as_lists, map_batches
from fraud_spark.features.columns import Feature, features_of, numbers_of, with_expressions
from fraud_spark.features.preprocessing.base import FittedStage
from fraud_spark.features.preprocessing.resampling import Balancing, of_class
from fraud_spark.inference.transforms.base import ResamplingNote
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.names import ID, VECTOR

_BATCH = 10_000
_MAX_LEVELS = 1001


class Smote(Balancing):
    slot = "smote"
    needs_dense = True

    k_neighbors: int = Field(5, ge=1, le=100)
    rows_per_task: int = Field(20_000, ge=100, le=200_000)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        minority, count, times = self.shortfall(rows)
        names, tasks = numbers_of(rows), ceil(count / self.rows_per_task)
        groups = _categorical_slices(features_of(rows))

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if received := list(batches):
                real = pa.Table.from_batches(received).sort_by(ID).combine_chunks().to_batches()[0]
                yield from self._synthesise(
                    real, names, groups, round(len(real) * (times - 1)), seed
                )

        def transform(rows: DataFrame) -> DataFrame:
            rows = with_expressions(rows, {name: f"double(`{name}`)" for name in names})
            parents = rows.where(of_class(minority)).repartition(tasks, ID)
            return rows.union(map_batches(parents, task))

        done = (
            f"Made about {count * (times - 1):,.0f} training rows by SMOTE from {count:,} real ones"
        )
        return FittedStage(ResamplingNote(done=done), transform)

    def _synthesise(
        self, real: pa.RecordBatch, names: list[str], groups: list[slice], count: int, seed: int
    ) -> Iterator[pa.RecordBatch]:
        matrix, made = FeatureBatch.of(real, names, ()).matrix(float), 0
        for parents, values in synthetic(matrix, groups, self.k_neighbors, count, seed):
            rows = dict(zip(real.schema.names, real.take(parents).columns, strict=True))
            numbers = pa.array(made + np.arange(len(parents))).cast(pa.string())
            rows[ID] = pc.binary_join_element_wise(rows[ID], numbers, "/smote ")
            rows |= dict(zip(names, values.T, strict=False))
            if VECTOR in rows:
                rows[VECTOR] = as_lists(values[:, len(names) :])
            made += len(parents)
            yield pa.RecordBatch.from_pydict(rows)


def synthetic(
    matrix: np.ndarray, groups: Sequence[slice], neighbours: int, count: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of new rows, each with the position of its parent.

    Each of `groups` is the columns of one category. As in SMOTE-NC, a different level is as far as
    the median spread of the numbers, and a new row takes the commonest level among the neighbours.
    """
    from sklearn.neighbors import NearestNeighbors

    if len(matrix) < 2:
        return
    random, is_number = np.random.default_rng(seed), np.ones(matrix.shape[1], bool)
    for group in groups:
        is_number[group] = False
    spread = np.median(matrix[:, is_number].std(axis=0)) if is_number.any() else 1
    levels = [np.unique(matrix[:, group], axis=0, return_inverse=True) for group in groups]
    # The rates of very many levels are left out of the distance: nearly all of them differ.
    few = [(len(values), codes.ravel()) for values, codes in levels if len(values) <= _MAX_LEVELS]
    apart = [np.eye(size)[codes] * spread / np.sqrt(2) for size, codes in few]
    search = NearestNeighbors(n_neighbors=min(neighbours, len(matrix) - 1))
    nearest = search.fit(np.hstack([matrix[:, is_number], *apart])).kneighbors()[1]
    for start in range(0, count, _BATCH):
        size = min(_BATCH, count - start)
        parents = random.integers(len(matrix), size=size)
        partners = nearest[parents, random.integers(nearest.shape[1], size=size)]
        made = matrix[parents] + random.random((size, 1)) * (matrix[partners] - matrix[parents])
        for group, (values, codes) in zip(groups, levels, strict=True):
            nearby = codes.ravel()[nearest[parents]]
            votes = (nearby[:, :, None] == nearby[:, None, :]).sum(axis=2) + random.random(
                nearby.shape
            )
            made[:, group] = values[nearby[np.arange(size), votes.argmax(axis=1)]]
        yield parents, made


def _categorical_slices(features: Sequence[Feature]) -> list[slice]:
    """The columns of each encoded category. A missing indicator is a category too."""
    slices, start = [], 0
    for (_, encoding), group in groupby(features, lambda f: (f.source, f.encoding)):
        stop = start + len(list(group))
        if encoding:
            slices.append(slice(start, stop))
        start = stop
    return slices
