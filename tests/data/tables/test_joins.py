"""Each join against a slow and obvious one. All the cases share a table, under their own keys."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.table import read_table
from fraud_spark.data.tables.joins import join_as_of

DELAY, NOW = 2, 6
KEYS, SECONDS = st.none() | st.integers(0, 2), st.integers(0, 12)
VALUES = st.none() | st.integers(0, 99)
CASES = st.tuples(
    st.lists(st.tuples(KEYS, SECONDS), min_size=1, max_size=8),
    st.dictionaries(KEYS, VALUES),
    st.dictionaries(st.tuples(KEYS, SECONDS), VALUES, max_size=8),
)


@pytest.fixture(scope="module")
def cases():
    drawn = []

    @settings(max_examples=300)
    @given(CASES)
    def draw(case):
        drawn.append(case)

    draw()
    return drawn


def joined(spark, folder, cases, schema=None):
    """Keys are integers in the input, floats in one table and text in the other."""
    rows = [
        (f"{n}/{at}", n, *row) for n, case in enumerate(cases) for at, row in enumerate(case[0])
    ]
    static = [(n, *row) for n, case in enumerate(cases) for row in case[1].items()]
    versions = [(n, *at, v) for n, case in enumerate(cases) for at, v in case[2].items()]
    pd.DataFrame(static, columns=["bank", "number", "value"]).to_parquet(folder / "static")
    pd.DataFrame(versions, columns=["bank", "card", "since", "value"]).to_csv(
        folder / "versions.csv", index=False
    )
    tables = {
        "static": {"path": str(folder / "static"), "key": {"bank": "bank", "card": "number"}},
        "versions": {"path": str(folder / "versions.csv"), "key": ["bank", "card"]},
    }
    tables["versions"] |= {"time": "since", "delay": f"{DELAY}s"}
    columns = {"id": "id", "time": "at", "time_unit": "second"}
    origin = spark.createDataFrame(rows, "id string, bank int, card long, at int")
    config = Config.checked({"columns": columns, "tables": tables})
    table = read_table(spark, config, origin=origin, schema=schema)
    return table.schema, table.rows.collect()


@pytest.fixture(scope="module")
def first_read(spark, tmp_path_factory, cases):
    return joined(spark, tmp_path_factory.mktemp("joins"), cases)


def inputs(cases):
    for n, (rows, static, versions) in enumerate(cases):
        for position, (key, time) in enumerate(rows):
            yield f"{n}/{position}", key, time, static, versions


def test_no_row_is_added_or_dropped(cases, first_read):
    assert sorted(row["_id"] for row in first_read[1]) == sorted(row[0] for row in inputs(cases))


def test_a_row_gets_the_one_row_of_its_key(cases, first_read):
    expected = {
        name: (True, static[key]) if key is not None and key in static else (None, None)
        for name, key, _, static, _ in inputs(cases)
    }
    assert {r["_id"]: (r["_matched_static"], r.static__value) for r in first_read[1]} == expected


def test_a_row_gets_the_latest_version_that_had_arrived(cases, first_read):
    expected = {}
    for name, key, time, _, versions in inputs(cases):
        seen = [at for k, at in versions if key is not None and k == key and at + DELAY <= time]
        expected[name] = (True, versions[key, max(seen)]) if seen else (None, None)
    found = {r["_id"]: (r["_matched_versions"], r.versions__value) for r in first_read[1]}
    assert found == expected


def test_changing_the_future_moves_nothing(spark, tmp_path, cases, first_read):
    future = {(key, at): 1000 for key in range(3) for at in range(NOW - DELAY + 1, 12, 2)}
    changed = [
        (rows, static, {at: v for at, v in versions.items() if at[1] + DELAY <= NOW} | future)
        for rows, static, versions in cases
    ]
    before, after = first_read[1], joined(spark, tmp_path, changed, first_read[0])[1]
    past = {name for name, _, time, *_ in inputs(cases) if time <= NOW}
    assert {row for row in before if row["_id"] in past} == {r for r in after if r["_id"] in past}
    assert set(before) != set(after)


def test_a_hot_key_with_many_versions_is_not_multiplied(spark):
    """As pairs, these would be ten billion."""
    rows = spark.range(100_000).selectExpr("'hot' AS key", "2 * id + 1 AS at", "id")
    versions = spark.range(100_000).selectExpr("'hot' AS key", "2 * id AS at", "id AS version")
    both = join_as_of(rows, versions, ["key"], "at")
    assert both.agg(F.count("*"), F.count_if(both.id == both.version)).first() == (100_000,) * 2
