"""Times two parts of a job beside their yardsticks, in one session on made-up rows.

python benchmarks/parts.py lift    lift and metrics, beside ntile and Spark's evaluators
python benchmarks/parts.py fit     the XGBoost fit, beside XGBoost alone on a matrix in memory
"""

import tempfile
import time
from collections.abc import Callable

import numpy as np
import typer
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from fraud_spark.evaluation.metrics.evaluate import evaluate_scores
from fraud_spark.features.blocks import Blocks
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.models.learners.supervised.xgboost import XGBoost
from fraud_spark.names import FITTING, LABEL, SCORE
from fraud_spark.runtime.cluster import task_slots
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.session import get_session, job_settings

app = typer.Typer(add_completion=False)
SIZE = {
    "max_depth": 6,
    "learning_rate": 0.3,
    "subsample": 0.8,
    "colsample_bytree": 0.8,
    "max_bin": 256,
}


def seconds(name: str, work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    print(f"{name:<12}{time.perf_counter() - started:7.1f} s", flush=True)
    return time.perf_counter() - started


def by_the_manual(scores: DataFrame) -> None:
    quantile = F.ntile(20).over(Window.orderBy(F.desc(SCORE)))
    scores.withColumn("quantile", quantile).groupBy("quantile").agg(F.avg(LABEL)).collect()
    for area in ("areaUnderROC", "areaUnderPR"):
        BinaryClassificationEvaluator(
            rawPredictionCol=SCORE, labelCol=LABEL, metricName=area
        ).evaluate(scores)


@app.command()
def lift(rows: int = 20_000_000) -> None:
    spark = get_session()
    with job_settings(spark, "UTC"), tempfile.TemporaryDirectory() as folder:
        # A model's scores are single precision, so some are tied.
        made = spark.range(rows).selectExpr(
            f"double(float(1 / (1 + exp(4 - 1.5 * randn(0))))) AS {SCORE}"
        )
        made.withColumn(LABEL, (F.rand(1) < F.col(SCORE)).cast("int")).write.parquet(
            folder, "overwrite"
        )
        scores = spark.read.parquet(folder)
        few = checkpoint(scores.limit(100_000))
        evaluate_scores(few, [])  # Neither side pays for a cold start.
        by_the_manual(few)
        ours = seconds("fraud-spark", lambda: evaluate_scores(scores, []))
        print(f"{seconds('the manual', lambda: by_the_manual(scores)) / ours:.1f} times as fast")


@app.command()
def fit(rows: int = 2_000_000, rounds: int = 100) -> None:
    import xgboost

    spark = get_session()
    with job_settings(spark, "UTC"):
        workers = task_slots(spark)
        gappy = [f"IF(rand({100 + n}) < 0.05, NULL, float(randn({n}))) AS x{n}" for n in range(10)]
        whole = [f"float(randn({n})) AS x{n}" for n in range(10, 35)]
        odds = "0.5 * (x10 + x11 - x12 + x13 * x14) + coalesce(x0, 0) - 4"
        label = f"int(rand(99) < 1 / (1 + exp(-({odds})))) AS {LABEL}"
        table = spark.range(0, rows, 1, workers).selectExpr(*gappy, *whole)
        table = checkpoint(table.selectExpr("*", label, f"true AS {FITTING}"))
        block = Blocks.of(table).collected()
        matrix, rate = np.ascontiguousarray(block.matrix), float(block.label.mean())
        training = TrainingSet(table, rows, int(block.label.sum()), rows, rate, workers, seed=0)
        ours = seconds("fraud-spark", lambda: XGBoost(n_estimators=rounds, **SIZE).fit(training))
        params = SIZE | {
            "objective": "binary:logistic",
            "max_delta_step": 1,
            "reg_lambda": 5,
            "base_score": rate,
        }
        alone = seconds(
            "XGBoost",
            lambda: xgboost.train(params, xgboost.QuantileDMatrix(matrix, block.label), rounds),
        )
        print(f"{ours / alone:.2f} times as long")


if __name__ == "__main__":
    app()
