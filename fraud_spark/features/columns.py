"""Feature columns in the two places they live: a DataFrame, and a batch of arrays in a task.

Both hold numbers, categories and at most one vector, and both make the same matrix of them: the
numbers in order, then the vector.
"""

from collections.abc import Iterable, Mapping, Sequence

from pyspark.ml.feature import VectorAssembler
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType, StringType

from fraud_spark.inference.transforms.batch import MISSING_LEVEL
from fraud_spark.names import FIT_WEIGHT, VECTOR

LEVEL_GROUPS = "level_groups"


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


def _named(rows: DataFrame, kind: type) -> list[str]:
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
