"""Feature columns in the two places they live: a DataFrame, and a batch of arrays in a task.

Both hold numbers, categories and at most one vector, and both make the same matrix of them: the
numbers in order, then the vector.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType, StringType

from fraud_spark.names import FIT_WEIGHT, VECTOR

LEVEL_GROUPS = "level_groups"
MISSING_LEVEL = " "
"""Stands for a null category. Input text is trimmed, so no real level is spelt this way."""


def model_inputs(numbers: Sequence[str], categories: Sequence[str]) -> list[str]:
    """What every model starts from: single-precision numbers, null unless finite, and text.

    Expressions for every column are SQL text over cleaned names, here and in the steps: built as
    Column objects, 500 of them take many thousand calls into the JVM.
    """
    return [*(f"{finite(name)} AS `{name}`" for name in numbers), *all_quoted(categories)]


def beside_inputs(names: Iterable[str]) -> list[str]:
    """Columns that pass unchanged through the same select as the model inputs.

    Spark gives a select a method of its own only if it reads every column twice. Without one, the
    scan's method is too long for Java to compile, and takes twice the time.
    """
    return [f"CASE WHEN {name} IS NOT NULL THEN {name} END AS {name}" for name in all_quoted(names)]


def finite(name: str) -> str:
    # Infinity times zero is NaN, which `nanvl` then turns into null like any other.
    return f"nanvl(float(`{name}`) + float(`{name}`) * float(0), float(null))"


def all_quoted(names: Iterable[str]) -> list[str]:
    return [f"`{name}`" for name in names]


def with_expressions(rows: DataFrame, expressions: Mapping[str, str]) -> DataFrame:
    """`withColumns` for SQL text."""
    columns = dict(zip(rows.columns, all_quoted(rows.columns), strict=True)) | dict(expressions)
    return rows.selectExpr(*(f"{sql} AS `{name}`" for name, sql in columns.items()))


def numbers_of(rows: DataFrame) -> list[str]:
    return _named(rows, NumericType)


def categories_of(rows: DataFrame) -> list[str]:
    return _named(rows, StringType)


def own_columns(rows: DataFrame) -> list[str]:
    """The product's columns, which travel with the features: id, label, fold and so on."""
    return [name for name in rows.columns if name.startswith("_") and name != VECTOR]


def width_of(rows: DataFrame) -> int:
    """How many columns the matrix has."""
    vector = rows.schema[VECTOR].metadata["ml_attr"]["num_attrs"] if VECTOR in rows.columns else 0
    return len(numbers_of(rows)) + int(vector)


def level_groups(rows: DataFrame) -> list[int]:
    """How many places each category takes, where the vector is one-hot."""
    return rows.schema[VECTOR].metadata.get(LEVEL_GROUPS, []) if VECTOR in rows.columns else []


def mixed(size: int, name: str, values: np.ndarray) -> "Batch":
    """The output of a step that replaces every column with a few of its own."""
    return Batch(
        size, {f"{name}__{n}": column for n, column in enumerate(values.T)}, {}, None, None
    )


def _named(rows: DataFrame, kind: type) -> list[str]:
    fields = rows.schema.fields
    return [f.name for f in fields if isinstance(f.dataType, kind) and not f.name.startswith("_")]


def fit_weight(rows: DataFrame) -> Column:
    return F.col(FIT_WEIGHT) if FIT_WEIGHT in rows.columns else F.lit(1.0)


def level_of(name: str) -> Column:
    """A category without its case, as the encoders tell its levels apart."""
    return F.coalesce(F.lower(name), F.lit(MISSING_LEVEL))


def casefold(values: pa.Array) -> pa.Array:
    """Through capitals, since Arrow, unlike Java, never lowers a sigma to its final form."""
    return pc.utf8_lower(pc.utf8_upper(values))


def level_positions(values: pa.Array, levels: pa.Array) -> np.ndarray:
    """Where each value stands in `levels`, or else the first that differs from it only in case.

    Any other value, and a null, is one past the end.
    """
    found = pc.index_in(values, levels)
    if found.null_count > values.null_count:
        unmatched = found.is_null()
        rest = values.filter(unmatched).dictionary_encode()
        folded = pc.index_in(casefold(rest.dictionary), casefold(levels))
        found = pc.replace_with_mask(found, unmatched, folded.take(rest.indices))
    return found.fill_null(len(levels)).to_numpy()


def packed(rows: DataFrame, parts: Sequence[str]) -> DataFrame:
    """Move `parts` into the vector, ahead of what it already holds."""
    inputs = [*parts, *([VECTOR] if VECTOR in rows.columns else [])]
    assembler = VectorAssembler(inputCols=inputs, outputCol="_packed", handleInvalid="keep")
    return assembler.transform(rows).drop(*inputs).withColumnRenamed("_packed", VECTOR)


def _unpacked(vectors: pa.ListArray) -> np.ndarray:
    return vectors.flatten().to_numpy().reshape(len(vectors), -1)


@dataclass(frozen=True)
class Batch:
    size: int
    numbers: dict[str, np.ndarray]
    categories: dict[str, pa.Array]
    vector: np.ndarray | None = None
    vector_sources: Sequence[str] | None = ()
    """The column behind each place in the vector, or None once a step has mixed them."""

    @classmethod
    def of(cls, rows: pa.RecordBatch, numbers: Sequence[str], categories: Sequence[str]) -> "Batch":
        return cls(
            rows.num_rows,
            {name: rows[name].to_numpy(zero_copy_only=False) for name in numbers},
            {name: rows[name] for name in categories},
            _unpacked(rows[VECTOR]) if VECTOR in rows.schema.names else None,
        )

    def positions(self, name: str, levels: pa.Array) -> np.ndarray:
        return level_positions(self.categories[name].fill_null(MISSING_LEVEL), levels)

    def sources(self, inputs: Collection[str]) -> list[str] | None:
        """The input behind each column of the matrix. A step names its output `input__suffix`."""
        if self.vector_sources is None:
            return None
        own = [name if name in inputs else name.rpartition("__")[0] for name in self.numbers]
        return [*own, *self.vector_sources]

    def matrix(self, dtype: type = np.float32) -> np.ndarray:
        vector = [] if self.vector is None else list(self.vector.T)
        return np.array([*self.numbers.values(), *vector], dtype=dtype).T
