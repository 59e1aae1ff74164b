import pandas as pd
import pytest
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.split import split_by_hash, split_by_time
from fraud_spark.errors import BadInput

HOUR = 3_600_000_000


def hourly(spark, size=2400, every=10, per_time=1):
    """A row an hour from 1970-01-01, every `every`-th of them bad, and a few unlabelled."""
    return spark.range(size).selectExpr(
        "string(id) AS _id",
        f"timestamp_micros((id div {per_time}) * {HOUR}) AS _time",
        f"CASE WHEN id % 100 != 55 THEN int(id % {every} = 0) END AS _label",
    )


def by_time(rows, **settings):
    return split_by_time(rows, Config.checked(settings), (0, 2400 * HOUR), None)


def parts(rows, split):
    found = (
        rows.withColumns(split.columns())
        .selectExpr("int(_id) AS n", "_label", "_part", "_fold")
        .toPandas()
    )
    train, test = found[found._part == "train"], found[found._part == "test"]
    groups = [train, test, *(train[train._fold == k] for k in range(len(split.folds.sizes)))]
    assert [split.train, split.test, *split.folds.sizes] == [
        ClassCounts(len(g), g._label.sum()) for g in groups
    ]
    return train, test


def test_the_latest_rows_are_tested_after_an_embargo_of_the_label_delay(spark):
    rows = hourly(spark)
    train, test = parts(rows, by_time(rows, label_delay="7d"))
    assert (train.n.min(), train.n.max(), test.n.min(), test.n.max()) == (0, 1919 - 168, 1920, 2399)
    assert train.sort_values("n")._fold.is_monotonic_increasing
    assert train.groupby("_fold")._label.sum().tolist() == pytest.approx([176 / 3] * 3, abs=1)


def test_ranges_include_from_and_exclude_until(spark):
    rows = hourly(spark)
    split = {
        "train": {"from": "1970-01-02", "until": "1970-02-01"},
        "test": {"from": "1970-03-01", "until": "1970-03-02"},
    }
    train, test = parts(rows, by_time(rows, split=split))
    assert (train.n.min(), train.n.max(), test.n.min(), test.n.max()) == (24, 743, 1416, 1439)


@pytest.mark.parametrize(
    ("split", "first", "last"),
    [
        ({}, 0, 2399),
        ({"train": {"from": "1970-01-02"}}, 24, 2399),
        ({"test": {"from": "1970-03-01", "until": "1970-03-02"}}, 0, 1439),
        ({"train": {"until": "1970-04-01"}, "test": {"from": "1970-04-01"}}, 0, 2159 - 168),
    ],
)
def test_a_refit_takes_the_embargo_only_with_the_test_rows_and_keeps_to_given_ranges(
    spark, split, first, last
):
    rows = hourly(spark, every=2).union(hourly(spark, every=2))
    refit = by_time(rows, label_delay="7d", split=split).refit
    train, test = parts(rows, refit)
    assert set(train.n) == {n for n in range(first, last + 1) if n % 100 != 55}
    assert test.empty


def test_a_refit_leaves_out_the_first_look_back(spark):
    rows = hourly(spark)
    split = split_by_time(rows, Config.checked({}), (0, 2400 * HOUR), None, 100 * HOUR)
    assert parts(rows, split.refit)[0].n.agg(["min", "max"]).tolist() == [100, 2399]


def test_rows_that_are_all_validated_out_of_fold_need_no_refit(spark):
    assert by_time(hourly(spark), split={"test": 0}).refit is None


@pytest.mark.parametrize(("refit", "rows"), [(None, None), (True, 2376)])
def test_with_no_time_a_refit_must_be_asked_for(spark, refit, rows):
    split = split_by_hash(hourly(spark), Config.checked({"refit": refit}))
    assert (split.refit and split.refit.train.rows) == rows


def test_rows_after_a_test_range_are_not_trained_on(spark):
    rows = hourly(spark)
    train, _ = parts(
        rows, by_time(rows, split={"test": {"from": "1970-02-01", "until": "1970-02-02"}})
    )
    assert train.n.max() == 743


def test_equal_times_stay_on_one_side_and_few_times_get_hashed_folds(spark):
    rows = hourly(spark, per_time=800)
    train, test = parts(rows, by_time(rows, split={"test": 0.3}))
    assert (train.n.max(), test.n.min()) == (1599, 1600)
    assert train.groupby("_fold")._label.sum().min() > 45


def test_many_events_hold_out_only_what_validation_needs(spark):
    rows = hourly(spark, size=200_000, every=4, per_time=100)
    split = by_time(rows, split={"test": 0})
    train, test = parts(rows, split)
    assert (len(split.folds.sizes), len(test)) == (1, 0)
    assert split.folds.sizes[0].bad == pytest.approx(2000, abs=25)
    assert train[train._fold == -1].n.max() < train[train._fold == 0].n.min()


def test_without_a_time_the_split_is_stratified_and_ignores_partitioning(spark):
    rows = hourly(spark, size=5000, every=50)
    found = [
        parts(r, split_by_hash(r, Config()))[1] for r in (rows, rows.repartition(5, F.rand(0)))
    ]
    assert found[0]._label.sum() == pytest.approx(20, abs=1)
    assert len(found[0]) == pytest.approx(990, abs=3)
    pd.testing.assert_frame_equal(*(part.sort_values("n", ignore_index=True) for part in found))


def fits(rows, split):
    """For each fold, the rows that it learns from and those that judge it."""
    marks = {
        f"{side}{k}": getattr(fold, side)
        for k, fold in enumerate(split.each_fold())
        for side in ("fitting", "held_out")
    }
    train = rows.withColumns(split.columns()).where("_part = 'train'")
    found = (
        train.withColumns(marks).withColumn("n", F.col("_id").cast("int")).drop("_time").toPandas()
    )
    for k, fold in enumerate(split.each_fold()):
        fitting = found[found[f"fitting{k}"]]
        assert fold.fitted == ClassCounts(len(fitting), fitting._label.sum())
        yield fitting, found[found[f"held_out{k}"]]


def test_rolling_folds_learn_only_from_labels_that_had_arrived(spark):
    rows, folds = hourly(spark), {"cross_validation": "rolling", "folds": 4}
    found = list(fits(rows, by_time(rows, label_delay="7d", split=folds)))
    assert len(found) == 4
    for fitting, held_out in found:
        assert fitting.n.min() == 0
        assert held_out.n.min() - fitting.n.max() in (169, 170)


def test_grouped_folds_keep_an_entity_on_one_side(spark):
    rows = hourly(spark).withColumn("_group", F.expr("string(int(_id) % 97)"))
    found = list(fits(rows, by_time(rows, split={"cross_validation": "grouped"})))
    assert sum(len(held_out) for _, held_out in found) == len(found[0][0]) + len(found[0][1])
    for fitting, held_out in found:
        assert set(fitting._group).isdisjoint(held_out._group)
        assert held_out._label.sum() == pytest.approx(64, abs=4)


def test_stratified_folds_are_used_however_many_events_there_are(spark):
    rows, folds = hourly(spark, 20_000, every=4, per_time=10), {"cross_validation": "stratified"}
    split = by_time(rows, split=folds | {"folds": 10, "test": 0})
    assert [size.bad for size in split.folds.sizes] == pytest.approx([500] * 10, abs=5)
    assert [size.rows for size in split.folds.sizes] == pytest.approx([1980] * 10, abs=12)


def test_a_table_may_mark_its_own_test_rows(spark):
    rows = hourly(spark).withColumn("_given_test", F.expr("int(_id) % 7 = 0"))
    train, test = parts(rows, split_by_hash(rows, Config.checked({"columns": {"test": "t"}})))
    assert (set(test.n % 7), 0 in set(train.n % 7)) == ({0}, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_delay": "90d"}, r"0 bad and 0 good rows.*label_delay: 90d"),
        (
            {"label_delay": "30d", "split": {"cross_validation": "rolling"}},
            r"Rolling fold 1 of 3 would learn from 0 rows.*label_delay: 30d",
        ),
        ({"split": {"test": {"from": "2020-01-01"}}}, "split.test holds no labelled row"),
        (
            {"split": {"train": {"until": "1970-03-01"}, "test": {"from": "1970-02-01"}}},
            "must end before",
        ),
    ],
)
def test_a_split_that_cannot_work_says_why(spark, settings, message):
    with pytest.raises(BadInput, match=message):
        by_time(hourly(spark), **settings)
