import os
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fraud_spark.data import direct
from fraud_spark.data.direct import PLACE, LeftToSpark, with_place
from fraud_spark.features.columns import model_inputs
from fraud_spark.names import ID, INPUT_HASH
from fraud_spark.workflows.seen import (
    hash_finished,
    hashed_numbers,
    with_hash_begun,
    with_input_hash,
)

ROLES = {"id": "id", "label": "bad"}
ODD = [None, np.nan, np.inf, -np.inf, -0.0, 0.0, 1e300, 1e-300, 0.1, 2**24 + 1.0]


def made(first, size=300):
    random = np.random.default_rng(first)
    return {
        "id": np.arange(first, first + size),
        "bad": random.integers(2, size=size),
        "Odd.Values": pa.array(ODD * (size // len(ODD)), pa.float64()),
        "single": random.normal(size=size).astype(np.float32),
        "whole": pa.array(random.integers(2**62, size=size), mask=random.random(size) < 0.1),
        "byte": random.integers(256, size=size).astype(np.uint8),
        "shop": random.choice(["a", " b", None], size),
    }


def saved(path, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=70)
    return path


def for_scoring(read, path, **settings):
    return read(path, layout=read(path, **settings, **ROLES).layout, **settings, **ROLES)


def handed(table, order=None):
    """As a task would get them, in batches that cross chunks, row groups and files."""
    rows = with_place(with_hash_begun(table.rows, table.layout))
    others = [name for name in table.layout.numbers if name not in table.direct.spelt]
    frame = rows.selectExpr(ID, INPUT_HASH, *PLACE, *model_inputs(others, [])).toPandas()
    frame = frame.sample(frac=1, random_state=0) if order == "shuffled" else frame
    return pa.Table.from_pandas(frame, preserve_index=False).to_batches(110)


@pytest.mark.parametrize("order", ["stored", "shuffled"])
def test_a_task_reads_the_numbers_and_the_hash_that_spark_would(read, tmp_path, monkeypatch, order):
    monkeypatch.setattr(direct, "_CHUNK_CELLS", 100)
    folder = tmp_path / "50% of #1 + more?"
    saved(folder / "year=1" / "a b.parquet", made(0) | {"year": np.full(300, 9)})
    later = made(1000)
    later["SINGLE"] = later.pop("single")
    del later["byte"]
    saved(folder / "year=2" / "a b.parquet", later)
    saved(folder / "year=2" / "bare.parquet", {n: made(2000)[n] for n in ("id", "bad")})
    table = for_scoring(read, folder, input={"where": "id % 7 != 0 AND id NOT BETWEEN 60 AND 220"})
    assert set(table.layout.numbers) - set(table.direct.spelt) == {"year"}

    numbers = hashed_numbers(table.layout)
    batches = [hash_finished(b, numbers) for b in table.direct.completed(handed(table, order))]
    found = pa.Table.from_batches(batches).to_pandas().set_index(ID)
    rows = with_input_hash(table.rows, table.layout)
    expected = rows.selectExpr(ID, INPUT_HASH, *model_inputs(numbers, [])).toPandas().set_index(ID)
    assert len(found) == len(expected) > 600
    pd.testing.assert_frame_equal(
        found.loc[expected.index, expected.columns], expected, check_exact=True
    )


def test_rows_keep_their_numbers_where_spark_splits_a_file_and_skips_pages(spark, read, tmp_path):
    rows = spark.range(0, 60_000, 1, 1).selectExpr("id", "int(id % 2) AS bad", "double(id) AS x")
    sizes = {"parquet.block.size": 100_000, "parquet.page.row.count.limit": 500}
    rows.write.options(**sizes).parquet(str(tmp_path / "rows"))
    where = "x BETWEEN 3100 AND 3400 OR x BETWEEN 7777 AND 31000 OR x > 59000"
    spark.conf.set("spark.sql.files.maxPartitionBytes", 150_000)
    try:
        table = for_scoring(read, tmp_path / "rows", input={"where": where})
        assert table.rows.rdd.getNumPartitions() > 2
        found = pa.Table.from_batches(table.direct.completed(handed(table))).to_pandas()
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert len(found) == 301 + 23_224 + 999
    assert (found.x == found[ID].astype(int)).all()


def test_a_number_that_is_cleaned_or_derived_is_left_to_spark(read, tmp_path):
    columns = made(0) | {"exact": [Decimal(n) for n in range(300)], "flag": [True, False] * 150}
    path = saved(tmp_path / "rows.parquet", columns)
    table = for_scoring(read, path, derived={"twice": "2 * single"})
    assert set(table.layout.numbers) - set(table.direct.spelt) == {"exact", "flag", "twice"}
    assert for_scoring(read, path, input={"missing": ["255"]}).direct is None
    hiding = saved(tmp_path / "hiding.parquet", columns | {"_metadata": columns["byte"]})
    assert for_scoring(read, hiding).direct is None


def test_a_number_that_a_profile_rescales_is_left_to_spark(read, tmp_path):
    loans = {"id": [1, 2], "loan_amnt": [5000, 2500], "int_rate": [0.1065, 0.1527]}
    loans |= {"issue_d": [date(2019, 3, 1)] * 2, "loan_status": ["Fully Paid", "Charged Off"]}
    path, profile = saved(tmp_path / "loans.parquet", loans), {"profile": "lending_club"}
    table = read(path, input=profile, layout=read(path, input=profile).layout)
    assert (table.layout.numbers, [*table.direct.spelt]) == (
        ["loan_amnt", "int_rate"],
        ["loan_amnt"],
    )


def test_a_file_that_is_replaced_in_the_middle_of_a_job_is_not_read(read, tmp_path):
    path = saved(tmp_path / "rows.parquet", made(0))
    table = for_scoring(read, path)
    batches = handed(table)
    os.replace(saved(tmp_path / "next.parquet", made(1000)), path)
    with pytest.raises(LeftToSpark, match="has changed"):
        list(table.direct.completed(batches))
