"""Named feature columns in a task: numbers, categories and at most one vector."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fraud_spark.names import VECTOR

MISSING_LEVEL = " "
"""Stands for a null category. Input text is trimmed, so no real level is written this way."""


def component_batch(size: int, name: str, values: np.ndarray) -> "FeatureBatch":
    """The output of a step that replaces every column with a few of its own."""
    columns = {f"{name}__{n}": column for n, column in enumerate(values.T)}
    return FeatureBatch(size, columns, {}, None, None)


def casefold(values: pa.Array) -> pa.Array:
    """Through capitals, since Arrow, unlike Java, never lowers a sigma to its final form."""
    return pc.utf8_lower(pc.utf8_upper(values))


def level_positions(values: pa.Array, levels: pa.Array) -> np.ndarray:
    """Where each value stands in `levels`, or else the first that differs from it only in case.

    Any other value, and a null, is one past the end.
    """
    positions = pc.index_in(values, levels)
    if positions.null_count > values.null_count:
        unmatched = positions.is_null()
        rest = values.filter(unmatched).dictionary_encode()
        folded = pc.index_in(casefold(rest.dictionary), casefold(levels))
        positions = pc.replace_with_mask(positions, unmatched, folded.take(rest.indices))
    return positions.fill_null(len(levels)).to_numpy()


def _as_matrix(vectors: pa.ListArray) -> np.ndarray:
    return vectors.flatten().to_numpy().reshape(len(vectors), -1)


@dataclass(frozen=True)
class FeatureBatch:
    size: int
    numbers: dict[str, np.ndarray]
    categories: dict[str, pa.Array]
    vector: np.ndarray | None = None
    vector_sources: Sequence[str] | None = ()
    """The column behind each position in the vector, or None once a step has mixed them."""

    @classmethod
    def of(
        cls, rows: pa.RecordBatch, numbers: Sequence[str], categories: Sequence[str]
    ) -> "FeatureBatch":
        return cls(
            rows.num_rows,
            {name: rows[name].to_numpy(zero_copy_only=False) for name in numbers},
            {name: rows[name] for name in categories},
            _as_matrix(rows[VECTOR]) if VECTOR in rows.schema.names else None,
        )

    def positions(self, name: str, levels: pa.Array) -> np.ndarray:
        return level_positions(self.categories[name].fill_null(MISSING_LEVEL), levels)

    def sources(self, inputs: Collection[str]) -> list[str] | None:
        """The input behind each column of the matrix. A step names its output `input__suffix`."""
        if self.vector_sources is None:
            return None
        of_numbers = [name if name in inputs else name.rpartition("__")[0] for name in self.numbers]
        return [*of_numbers, *self.vector_sources]

    def matrix(self, dtype: type = np.float32) -> np.ndarray:
        vector = [] if self.vector is None else list(self.vector.T)
        return np.array([*self.numbers.values(), *vector], dtype=dtype).T
