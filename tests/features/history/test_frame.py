import random

import numpy as np
from chispa import assert_df_equality
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.history import HistoryConfig
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.frame import add_history
from fraud_spark.features.history.wanted import SAMPLE_ROWS
from fraud_spark.runtime.frames import checkpoint
from fraud_spark.runtime.session import job_settings
from tests.features.history.obvious import DAY, Row, expected
from tests.features.history.test_engine import PLAN, WEB, declared, with_features


def payments(count=200, seed=0):
    draw = random.Random(seed)
    rows = []
    for number in range(count):
        time = draw.randrange(60) * DAY // 4
        rows.append(
            Row(
                id=str(number),
                time=time,
                card=draw.choice([None, "", "a", "b", "ç"]),
                shop=draw.choice([None, "x", "x", "a"]),
                amount=draw.choice([None, float("nan"), draw.randrange(1, 9_999) / 100]),
                fraud_at=draw.choice([None, None, time + draw.randrange(24) * DAY // 4]),
                good_at=draw.choice([None, time + 2 * DAY]),
                wanted=draw.choice([True, True, False, None]),
                channel=draw.choice([None, "web", "web", "shop"]),
            )
        )
    return rows


def frame(spark, rows):
    schema = (
        "id string, time long, card string, shop string, amount double, fraud_at long, "
        "good_at long, wanted boolean, channel string"
    )
    return spark.createDataFrame(rows, schema).select(
        F.col("id").alias(names.ID),
        F.timestamp_micros("time").alias(names.TIME),
        F.col("amount").alias(names.AMOUNT),
        F.timestamp_micros("fraud_at").alias(names.FRAUD_AT),
        F.timestamp_micros("good_at").alias(names.GOOD_AT),
        "card",
        "shop",
        "amount",
        "channel",
        "wanted",
    )


def features(found, plan=PLAN):
    rows = found.select(names.ID, *(it.name for it in plan.entity_features)).collect()
    return {row[0]: list(row[1:]) for row in rows}


def test_wanted_rows_keep_their_columns_and_gain_the_defined_features(spark):
    rows = payments()
    given = frame(spark, rows).select(
        "*",
        F.col(names.ID).cast("decimal(12,2)").alias("fee"),
        F.to_date(names.TIME).alias("day"),
        F.lit(None).alias("nothing"),
        F.struct(F.array(names.TIME).alias("times")).alias("nested"),
    )
    found = checkpoint(add_history(given, PLAN, F.col("wanted")))

    assert found.dtypes == given.dtypes + [(name, "float") for name in PLAN.features]
    assert_df_equality(
        found.select(given.columns).orderBy(names.ID),
        given.where("wanted").orderBy(names.ID),
        ignore_nullable=True,
        allow_nan_equality=True,
    )
    actual, wanted = features(found), expected(rows, PLAN)
    np.testing.assert_allclose([actual[id] for id in wanted], list(wanted.values()), rtol=1e-6)


def test_a_day_alone_equals_that_day_in_a_backfill_bit_for_bit(spark):
    rows = payments()
    backfill = features(add_history(frame(spark, rows), PLAN, F.lit(True)))
    needed = [row for row in rows[::-1] if 9 * DAY - PLAN.lookback_micros <= row.time < 10 * DAY]
    day = F.unix_micros(names.TIME) >= 9 * DAY
    alone = features(add_history(frame(spark, needed).repartition(3), PLAN, day))

    assert set(alone) == {row.id for row in needed if row.time >= 9 * DAY}
    np.testing.assert_array_equal(list(alone.values()), [backfill[id] for id in alone])


def test_an_events_table_counts_from_when_its_events_arrive(spark):
    rows, logins = payments(), payments(300, seed=1)
    late = {"table": "logins", "delay": "6h"}
    plan = PLAN.model_copy(update={"entity_features": ()})
    plan = with_features(
        plan,
        declared("count", window="9d", condition=WEB, **late),
        declared("distinct", of="shop", **late),
        declared("last", of="amount", n=2, **late),
        declared("days_since_last", table="logins"),
        declared("mean", ("card", "shop"), of="amount", table="logins"),
    )
    found = add_history(frame(spark, rows), plan, F.col("wanted"), {"logins": frame(spark, logins)})
    actual, wanted = features(found, plan), expected(rows, plan, logins)
    np.testing.assert_allclose([actual[id] for id in wanted], list(wanted.values()), rtol=1e-6)


def test_a_shop_with_more_rows_than_the_sample_counts_across_its_slices(spark):
    minute = F.col("id")
    rows = spark.range(SAMPLE_ROWS + 20_000).select(
        minute,
        minute.cast("string").alias(names.ID),
        F.timestamp_seconds(minute * 60).alias(names.TIME),
        minute.cast("double").alias(names.AMOUNT),
        F.lit(None).cast("timestamp").alias(names.FRAUD_AT),
        F.lit(None).cast("timestamp").alias(names.GOOD_AT),
        F.lit("s").alias("shop"),
    )
    plan = with_features(
        PLAN.model_copy(update={"entity_features": ()}),
        declared("count", ("shop",), "90d").model_copy(update={"alias": "events"}),
        declared("mean", ("shop",), "1d").model_copy(update={"alias": "mean"}),
    )
    found = add_history(rows, plan, minute >= 10_000)
    short = F.least(minute + 1, F.lit(90 * 1_440)) - F.col("events")
    steady = found.groupBy(short, minute - F.col("mean")).count()
    assert steady.collect() == [(0, 719.5, SAMPLE_ROWS + 10_000)]


def test_no_wanted_rows_give_an_empty_table(spark):
    assert add_history(frame(spark, payments(20)), PLAN, F.lit(False)).collect() == []


def test_the_calendar_follows_the_time_zone_of_the_job(spark):
    plan = plan_history(
        HistoryConfig(calendar=True), entities=[], has_amount=False, label_wait_seconds=None
    )
    thursday_midnight_utc = [Row("1", 0), Row("2", 0, wanted=False)]
    with job_settings(spark, "America/New_York"):
        found = add_history(frame(spark, thursday_midnight_utc), plan, F.col("wanted"))
        assert found.select("time__hour", "time__weekday").collect() == [(19, 2)]
