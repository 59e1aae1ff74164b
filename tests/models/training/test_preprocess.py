"""What is left of the rows when there are too many to fit on."""

import pytest
from pyspark.sql import functions as F

from fraud_spark.features.preprocessing.resampling import ClassWeights
from fraud_spark.models.training.preprocess import Preprocessor


def by_class(bench, steps=(), **options):
    """The rows and the weight of the good class and of the bad one."""
    preprocessor = Preprocessor(
        bench.rows, bench.split.each_fold()[0], 2, 0, most_rows=600, **options
    )
    rows = preprocessor.training_set(steps).rows.where("_fitting")
    return zip(
        *(
            row[1:]
            for row in sorted(
                rows.groupBy("_label").agg(F.count("*"), F.sum("_fit_weight")).collect()
            )
        ),
        strict=True,
    )


def test_every_bad_row_stays_and_the_good_ones_stand_for_all(bench):
    good, bad = bench.known.query("_fold == -1")._label.value_counts()
    rows, weights = by_class(bench)
    assert rows == (pytest.approx(600 - bad, rel=0.1), bad)
    assert weights == (pytest.approx(good, rel=0.1), bad)


def test_a_model_without_labels_gets_an_even_sample(bench):
    (good, bad), _ = by_class(bench, stratify=False)
    assert bad / (good + bad) == pytest.approx(bench.known._label.mean(), abs=0.025)


def test_a_balancing_step_still_reaches_its_ratio(bench):
    _, (good, bad) = by_class(bench, (ClassWeights(),))
    assert good == pytest.approx(bad)


def test_the_sample_of_an_unordered_table_does_not_depend_on_its_partitions(bench):
    def by_worker(rows):
        fold = bench.split.each_fold()[0]
        preprocessor = Preprocessor(rows, fold, 2, 0, most_rows=600, sort=True)
        kept = preprocessor.training_set(()).rows
        return kept.select(F.spark_partition_id().alias("worker"), "_id").collect()

    found = by_worker(bench.rows)
    assert {row.worker for row in found} == {0, 1}
    assert by_worker(bench.rows.repartition(5)) == found
