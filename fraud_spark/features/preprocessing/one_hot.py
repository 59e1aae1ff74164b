"""One column per common level, and one for all the rare and unseen ones."""

from pydantic import Field
from pyspark.ml.feature import OneHotEncoder, StringIndexerModel
from pyspark.sql import DataFrame

from fraud_spark.features.columns import assemble, categories_of, level_of, with_one_hot_names
from fraud_spark.features.preprocessing.base import FittedStage, Step
from fraud_spark.features.preprocessing.levels import common_levels
from fraud_spark.inference.transforms.encoding import OneHotEncoderModel
from fraud_spark.names import SAMPLED

_INFREQUENT = "<INFREQUENT>"
"""In capitals, which no level's key has."""


class OneHot(Step):
    slot = "encode"

    max_levels: int = Field(50, ge=1, le=1000)
    min_rows: int = Field(20, ge=1)

    def fit(self, rows: DataFrame, seed: int) -> FittedStage:
        sample = rows.where(SAMPLED)
        common = common_levels(sample, categories_of(rows), self.max_levels, self.min_rows)
        model = OneHotEncoderModel(
            levels={name: [row.level for row in top] for name, top in common.items() if top}
        )
        keys = {name: [row.key for row in common[name]] for name in model.levels}
        return FittedStage(model, lambda rows: _encode(rows, keys))


def _encode(rows: DataFrame, keys: dict[str, list[str]]) -> DataFrame:
    categories = categories_of(rows)
    if not keys:
        return rows.drop(*categories)
    names = list(keys)
    indexed, encoded = ([f"_{stage}_{name}" for name in names] for stage in ("index", "hot"))
    rows = rows.withColumns({name: level_of(name) for name in names})
    for (name, levels), index in zip(keys.items(), indexed, strict=True):
        rows = StringIndexerModel.from_labels(levels, name, index, "keep").transform(rows)
    # The encoder takes its sizes from the indexer's metadata, so this fit reads no rows.
    encoder = OneHotEncoder(inputCols=indexed, outputCols=encoded, dropLast=False).fit(rows)
    rows = assemble(encoder.transform(rows).drop(*categories, *indexed), encoded)
    return with_one_hot_names(rows, {name: [*keys[name], _INFREQUENT] for name in names})
