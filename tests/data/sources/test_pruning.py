from datetime import date

import pytest

from fraud_spark.runtime.clock import to_micros

SECOND_DAY = (to_micros(date(2020, 1, 2), "UTC"), to_micros(date(2020, 1, 3), "UTC"))


@pytest.fixture
def hours(spark):
    """One row an hour for the first three days of 2020."""
    return spark.range(72).selectExpr("id", "timestamp_seconds(1577836800 + id * 3600) at")


def scan_of(table):
    plan = table.rows._jdf.queryExecution().sparkPlan()
    return plan.collectLeaves().head().metadata()


@pytest.mark.parametrize(
    ("stored", "unit"),
    [("at", None), ("date(at)", None), ("unix_seconds(at)", "second"), ("id + 438288", "hour")],
)
def test_the_span_reaches_the_parquet_scan(read, values, hours, tmp_path, stored, unit):
    hours.selectExpr("id", f"{stored} at").write.parquet(str(tmp_path / "t"))
    table = read(tmp_path / "t", id="id", time="at", time_unit=unit, span=SECOND_DAY)
    assert values(table, "_id") == [str(hour) for hour in range(24, 48)]
    assert "GreaterThanOrEqual(at" in scan_of(table).apply("PushedFilters")


@pytest.mark.parametrize("pattern", ["yyyy-MM-dd", "yyyyMMdd"])
def test_other_days_folders_are_never_opened(read, hours, tmp_path, pattern):
    path = tmp_path / "t"
    rows = hours.selectExpr("*", f"date_format(at, '{pattern}') day").coalesce(1)
    rows.write.format("delta").partitionBy("day").save(str(path))
    for folder in sorted(path.glob("day=*"))[::2]:
        for file in folder.glob("*.parquet"):
            file.unlink()
    table = read(path, id="id", time="at", span=SECOND_DAY, input={"date_partition": "day"})
    assert table.count().rows_in == 24
    assert table.schema.numbers == []


def test_a_month_partition_is_kept_for_a_day_in_it(read, hours):
    rows = hours.selectExpr("*", "date_format(at, 'yyyy-MM') month")
    table = read(rows, id="id", time="at", span=SECOND_DAY, input={"date_partition": "month"})
    assert table.count().usable == 24


def test_hash_ids_do_not_depend_on_the_span(read, values, hours):
    whole = read(hours, time="at")
    day = read(hours.repartition(3), schema=whole.schema, span=SECOND_DAY)
    expected = [row for row in values(whole, "_id", "id") if 24 <= row[1] < 48]
    assert (values(day, "_id", "id"), len(expected)) == (expected, 24)
