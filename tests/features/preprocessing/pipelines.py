"""Steps as a pyspark.ml Pipeline on small tables, and as fitted transforms on the same columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml import Pipeline
from pyspark.ml.functions import vector_to_array

from fraud_spark.features.columns import assemble, model_inputs, numbers_of
from fraud_spark.features.preprocessing.base import Stage
from fraud_spark.inference.transforms.batch import FeatureBatch


def pipeline(steps):
    return Pipeline(stages=[Stage(step) for step in steps])


def training(spark, **columns):
    frame = pd.DataFrame(columns)
    frame["_id"] = frame.index.astype(str)
    frame["_fitting"] = columns.get("_fitting", True)
    numbers = [name for name in frame.select_dtypes("number") if not name.startswith("_")]
    categories = [name for name in frame.select_dtypes("object") if not name.startswith("_")]
    return spark.createDataFrame(frame).selectExpr(
        *(name for name in frame if name.startswith("_")),
        *model_inputs(numbers, categories),
        "true AS _sampled",
    )


def spark_matrix(model, rows):
    ready = model.transform(rows)
    vectors = assemble(ready, numbers_of(ready)).select("_id", vector_to_array("_vector"))
    return np.array([values for _, values in sorted(vectors.collect(), key=lambda r: int(r[0]))])


def batch_matrix(model, **columns):
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    categories = [name for name, values in arrays.items() if pa.types.is_string(values.type)]
    numbers = [name for name in arrays if name not in categories]
    arrays |= {name: arrays[name].cast(pa.float32(), safe=False) for name in numbers}
    batch = FeatureBatch.of(pa.record_batch(arrays), numbers, categories)
    for stage in model.stages:
        batch = stage.fitted_transform.apply(batch)
    return batch.matrix(np.float64)
