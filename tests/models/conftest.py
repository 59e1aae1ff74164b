"""One model of every kind, fitted once on rows with a planted signal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.folds import Folds
from fraud_spark.data.splitting.split import Split
from fraud_spark.features.columns import model_inputs
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.models.learners.base import condition_column
from fraud_spark.models.scoring import with_conditions
from fraud_spark.models.training.fit import Trainer
from fraud_spark.models.training.leaderboard import leaderboard
from fraud_spark.models.training.specs import model_specs
from fraud_spark.runtime.frames import checkpoint
from tests.models.planted import CATEGORIES, MODELS, NUMBERS, RULE, planted

CONDITIONS = {condition_column(RULE): Condition(name="far", sql=RULE)}


@dataclass
class Bench:
    """Rows in a partition for each of two workers, a fifth of them held out."""

    known: pd.DataFrame
    rows: object
    split: Split

    def fit(self, models, workers=2, **options):
        config = Config.checked({"models": models})
        rows = self.rows if workers == 2 else checkpoint(self.rows.coalesce(1))
        specs = model_specs(config)
        fitted = Trainer(rows, self.split, config, conditions=CONDITIONS, **options).fit(
            specs.specs
        )
        return {e.name: e for e in leaderboard(rows, fitted, specs, self.split, config)}

    @staticmethod
    def batch(frame):
        types = dict.fromkeys([*NUMBERS, *CONDITIONS], pa.float32()) | {"kind": pa.string()}
        numbers = frame[NUMBERS].astype("float32").replace([np.inf, -np.inf], np.nan)
        frame = frame.assign(**numbers, **dict.fromkeys(CONDITIONS, (frame.label > 1.5) * 1.0))
        return pa.RecordBatch.from_pandas(frame[list(types)], pa.schema(types))


@pytest.fixture(scope="session")
def bench(spark):
    known = planted(0, 3000, ["[risky]", "< 1 year", None])
    known["_fold"] = np.where(known.index % 5 == 0, 0, -1)
    rows = with_conditions(spark.createDataFrame(known), CONDITIONS).selectExpr(
        "_id",
        "_label",
        "_fold",
        "'train' AS _part",
        "timestamp(null) AS _time",
        *CONDITIONS,
        *model_inputs(NUMBERS, CATEGORIES),
    )
    # Two workers, one of which gets no fraud.
    halves = (
        rows.where(rule).coalesce(1)
        for rule in ("_label = 0 AND _id LIKE '1%'", "_label = 1 OR _id NOT LIKE '1%'")
    )
    train, fold = (
        ClassCounts(len(p), int(p._label.sum())) for p in (known, known[known._fold == 0])
    )
    split = Split(
        Folds(F.col("_fold"), [fold], train), ClassCounts(0, 0), F.lit(True), F.lit(False)
    )
    return Bench(known, checkpoint(next(halves).union(next(halves))), split)


@pytest.fixture(scope="session")
def entries(bench):
    return bench.fit(MODELS)


@pytest.fixture(scope="session")
def new():
    rows = planted(1, 3000, ["[risky]", "< 1 year", None])
    rows.loc[::50, "kind"] = "unseen"
    rows.loc[:2, ["gappy", "never"]] = [[np.inf, 1], [-np.inf, 1e300], [1e30, -1]]
    return rows
