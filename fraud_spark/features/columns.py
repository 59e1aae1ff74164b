"""Feature columns in the two places they live: a DataFrame, and a batch of arrays in a task.

Both hold numbers, categories and at most one vector, and both make the same matrix of them: the
numbers in order, then the vector.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from pyspark.ml.feature import VectorAssembler
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType, StringType

from fraud_spark.data.parsing.sql import quoted
from fraud_spark.inference.transforms.batch import MISSING_LEVEL
from fraud_spark.names import FIT_WEIGHT, VECTOR

_ONE_HOT_SOURCES, _ONE_HOT_LEVELS = "one_hot_sources", "one_hot_levels"


class Feature(NamedTuple):
    """A column of the matrix."""

    name: str
    source: str | None
    """The model input that it comes from, or None if it mixes several."""
    encoding: Literal["missing", "rate", "one_hot"] | None = None
    """Set where it stands for a category: a missing indicator, a target encoding or one level."""


def model_inputs(numbers: Sequence[str], categories: Sequence[str]) -> list[str]:
    """What every model starts from: single-precision numbers, null unless finite, and text.

    Expressions for every column are SQL text over cleaned names, here and in the steps: built as
    Column objects, 500 of them take many thousand calls into the JVM.
    """
    return [*(f"{finite(name)} AS `{name}`" for name in numbers), *all_quoted(categories)]


def beside_inputs(names: Iterable[str]) -> list[str]:
    """Columns that pass unchanged through the same select as the model inputs.

    Spark gives a select a method of its own only if it reads every column twice. Without one, the
    scan's method is too long for Java to compile. With the filter that `training_rows` leaves out,
    this saves 9% of a whole `train` on 2M rows of 35 columns.
    """
    return [f"CASE WHEN {name} IS NOT NULL THEN {name} END AS {name}" for name in all_quoted(names)]


def finite(name: str) -> str:
    # Infinity times zero is NaN, which `nanvl` then turns into null like any other.
    return f"nanvl(float(`{name}`) + float(`{name}`) * float(0), float(null))"


def all_quoted(names: Iterable[str]) -> list[str]:
    return [quoted(name) for name in names]


def with_expressions(rows: DataFrame, expressions: Mapping[str, str]) -> DataFrame:
    """`withColumns` for SQL text."""
    columns = dict(zip(rows.columns, all_quoted(rows.columns), strict=True)) | dict(expressions)
    return rows.selectExpr(*(f"{sql} AS `{name}`" for name, sql in columns.items()))


def numbers_of(rows: DataFrame) -> list[str]:
    return _columns_of_type(rows, NumericType)


def categories_of(rows: DataFrame) -> list[str]:
    return _columns_of_type(rows, StringType)


def internal_columns(rows: DataFrame) -> list[str]:
    """The product's columns, which travel with the features: id, label, fold and so on."""
    return [name for name in rows.columns if name.startswith("_") and name != VECTOR]


def width_of(rows: DataFrame) -> int:
    """How many columns the matrix has."""
    return len(numbers_of(rows)) + _vector_size(rows)


def features_of(rows: DataFrame) -> list[Feature]:
    """The columns of the matrix, in order."""
    features = [*map(_number_feature, numbers_of(rows))]
    metadata = rows.schema[VECTOR].metadata if VECTOR in rows.columns else {}
    if _ONE_HOT_SOURCES not in metadata:
        return features + [Feature(f"pca__{n}", None) for n in range(_vector_size(rows))]
    levels = zip(metadata[_ONE_HOT_SOURCES], metadata[_ONE_HOT_LEVELS], strict=True)
    return features + [Feature(f"{name}={level}", name, "one_hot") for name, level in levels]


def with_one_hot_names(rows: DataFrame, levels: Mapping[str, Sequence[str]]) -> DataFrame:
    """Records the category and the level of each position in the vector."""
    names = {
        _ONE_HOT_SOURCES: [name for name in levels for _ in levels[name]],
        _ONE_HOT_LEVELS: [level for name in levels for level in levels[name]],
    }
    return rows.withMetadata(VECTOR, rows.schema[VECTOR].metadata | names)


def _number_feature(name: str) -> Feature:
    """A step names its output `input__suffix`, and numbers those that mix the inputs."""
    source, _, suffix = name.rpartition("__")
    if source and suffix in ("missing", "rate"):
        return Feature(name, source, "missing" if suffix == "missing" else "rate")
    return Feature(name, None if source and suffix.isdigit() else name)


def _vector_size(rows: DataFrame) -> int:
    return rows.schema[VECTOR].metadata["ml_attr"]["num_attrs"] if VECTOR in rows.columns else 0


def _columns_of_type(rows: DataFrame, kind: type) -> list[str]:
    fields = rows.schema.fields
    return [f.name for f in fields if isinstance(f.dataType, kind) and not f.name.startswith("_")]


def fit_weight(rows: DataFrame) -> Column:
    return F.col(FIT_WEIGHT) if FIT_WEIGHT in rows.columns else F.lit(1.0)


def level_of(name: str) -> Column:
    """A category without its case, as the encoders tell its levels apart."""
    return F.coalesce(F.lower(name), F.lit(MISSING_LEVEL))


def assemble(rows: DataFrame, parts: Sequence[str]) -> DataFrame:
    """Move `parts` into the vector, ahead of what it already holds."""
    inputs = [*parts, *([VECTOR] if VECTOR in rows.columns else [])]
    assembler = VectorAssembler(inputCols=inputs, outputCol="_packed", handleInvalid="keep")
    return assembler.transform(rows).drop(*inputs).withColumnRenamed("_packed", VECTOR)
