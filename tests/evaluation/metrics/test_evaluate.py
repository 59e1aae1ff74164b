from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score, roc_auc_score

from fraud_spark import names
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.aggregate import summarise_by_key
from fraud_spark.evaluation.metrics.evaluate import evaluate_scores, evaluate_summary


@pytest.fixture(scope="module")
def rows():
    """Distinct, tied, constant and nearly equal scores, and a key with one row."""
    random = np.random.default_rng(0)
    risk = random.beta(0.5, 6, 12_000)
    scorings = {
        "distinct": risk,
        "tied": risk.round(1),
        "constant": risk * 0,
        'narrow "é"': 1e9 + risk / 100,
    }
    shared = {
        names.LABEL: (random.random(risk.size) < risk).astype("int32"),
        names.AMOUNT: np.where(risk < 0.01, np.nan, random.normal(50, 40, risk.size)),
        names.WEIGHT: random.choice([0, 0.3, 1, 7], risk.size),
    }
    parts = [
        pd.DataFrame({"model": model, "split": "test", names.SCORE: score, **shared})
        for model, score in scorings.items()
    ]
    return pd.concat([*parts, parts[0][:1].assign(split="train", **{names.WEIGHT: 1.0})])


@pytest.fixture(scope="module")
def scored(spark, rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    for part in range(3):
        rows[part::3].to_parquet(folder / f"{part}.parquet", index=False)
    return spark.read.parquet(str(folder))


def all_values(result):
    cells = [cell for row in result.lift for cell in astuple(row)]
    return np.array(cells + [metric.value for metric in result.metrics.values()], dtype=float)


def test_each_key_is_measured_on_its_own_weighted_rows(scored, rows):
    found = evaluate_scores(scored, ["model", "split"])
    groups = rows.groupby(["model", "split"])
    assert [(each.key["model"], each.key["split"]) for each in found] == list(groups.groups)
    for result, (_, own) in zip(found, groups, strict=True):
        label, score, weight = own[names.LABEL], own[names.SCORE], own[names.WEIGHT]
        assert result.rows == round(weight.sum())
        assert result.curve.amount[-1] == pytest.approx((own[names.AMOUNT].clip(0) * weight).sum())
        if len(own) > 1:
            for name, measure in [
                ("roc_auc", roc_auc_score),
                ("average_precision", average_precision_score),
            ]:
                expected = measure(label, score, sample_weight=weight)
                assert result.metrics[name].value == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("dropped", [[], [names.AMOUNT, names.WEIGHT]])
def test_ranges_on_executors_equal_the_merge_on_the_driver(scored, dropped):
    given = scored.drop(*dropped), ["model", "split"], 20
    merged, ranged = (
        summarise_by_key(*given),
        summarise_by_key(*given, driver_blocks=0, range_scores=1500),
    )
    assert ranged.keys() == merged.keys()
    for key in merged:
        found, expected = evaluate_summary({}, ranged[key], 0), evaluate_summary({}, merged[key], 0)
        np.testing.assert_allclose(astuple(found.curve), astuple(expected.curve), rtol=1e-9)
        np.testing.assert_allclose(all_values(found), all_values(expected), rtol=1e-9, atol=1e-9)


def test_the_rows_are_scanned_once_in_two_jobs(spark):
    context, seen = spark.sparkContext, spark.sparkContext.accumulator(0)

    def counted(batches):
        for batch in batches:
            seen.add(batch.num_rows)
            yield batch

    plain = spark.range(100).select(
        (F.col("id") / 100).alias(names.SCORE), (F.col("id") >= 90).cast("int").alias(names.LABEL)
    )
    context.setLocalProperty("spark.jobGroup.id", "assess")
    (result,) = evaluate_scores(plain.mapInArrow(counted, plain.schema), [], quantiles=10)
    context.setLocalProperty("spark.jobGroup.id", None)
    assert (result.key, result.rows, result.events, result.lift[0].lift) == ({}, 100, 10, 10)
    assert seen.value == 100
    assert len(context.statusTracker().getJobIdsForGroup("assess")) <= 2


def test_no_rows_give_no_evaluation(scored):
    assert evaluate_scores(scored.limit(0), []) == []


def test_rows_that_cannot_be_measured_are_counted_and_refused(spark):
    broken = spark.sql(
        "VALUES (0.5D, 1, 1D), (double('nan'), 0, 1D), (NULL, 0, 1D), (0.1D, 2, 1D),"
        " (0.1D, NULL, 1D), (0.1D, 0, -1D), (0.1D, 0, NULL)"
    ).toDF(names.SCORE, names.LABEL, names.WEIGHT)
    with pytest.raises(BadInput, match="6 of the rows cannot be measured"):
        evaluate_scores(broken, [])
