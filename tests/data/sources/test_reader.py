"""Which files a path stands for."""

import shutil

import pandas as pd
import pytest
from deltalake import write_deltalake
from py4j.clientserver import JavaClient
from pyspark.sql import functions as F

from fraud_spark.config.input import SourceConfig
from fraud_spark.data.sources import folders
from fraud_spark.data.sources.reader import open_source
from fraud_spark.errors import BadInput
from fraud_spark.runtime.listing import File

each_format = pytest.mark.parametrize("ending", ["csv", "parquet"])


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = pd.DataFrame([columns])
    (rows.to_csv if ".csv" in path.name else rows.to_parquet)(path, index=False)
    return path


@each_format
def test_a_file_that_lacks_a_column_is_named_if_it_has_selected_rows(spark, tmp_path, ending):
    old = save(tmp_path / "day=1" / f"old rows.{ending}", id=1, amount=5)
    save(tmp_path / "day=2" / f"new.{ending}", id=2, amount=6, deviceRisk=1)
    scan = open_source(spark, SourceConfig(), str(tmp_path)).matched({"device_risk"}, {})
    assert scan.file_lacking(["amount", "device_risk"]) == (f"file:{old}", "deviceRisk")
    assert scan.file_lacking(["amount"]) is None
    assert scan.where(F.col("day") == 2).file_lacking(["device_risk"]) is None
    assert (
        scan.file_lacking(["device_risk"], scan.frame.where("id = 2").select(scan.markers)) is None
    )


def test_training_says_which_columns_some_parquet_files_lack(read, tmp_path):
    save(tmp_path / "a.parquet", id=1, amount=5)
    save(tmp_path / "b.parquet", id=2, amount=6, risk=1)
    assert any("files lack" in note and "risk" in note for note in read(tmp_path, id="id").notes)


def test_calls_to_java_do_not_grow_with_the_files(spark, tmp_path, monkeypatch):
    first, sent, send = save(tmp_path / "0.parquet", id=1), [], JavaClient.send_command
    for number in range(1, 700):
        shutil.copy(first, tmp_path / f"{number}.parquet")
    monkeypatch.setattr(
        JavaClient, "send_command", lambda *a, **k: sent.append(a[1][0]) or send(*a, **k)
    )
    open_source(spark, SourceConfig(), str(tmp_path))
    assert 0 < sent.count("c") < 350


@each_format
@pytest.mark.parametrize("name", ["a", "late"])
def test_a_file_beside_partition_folders_is_refused_by_name(read, tmp_path, ending, name):
    save(tmp_path / "day=1" / f"rows.{ending}", id=1, amount=5)
    save(tmp_path / f"{name}.{ending}", id=2, amount=6)
    with pytest.raises(BadInput, match=rf"day=\.\.\. folders, but .*/{name}\.{ending} is not"):
        read(tmp_path, id="id")


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("rows.csv", "rows.csv.bak"),
        ("rows.csv", "rows.csv.gz"),
        ("rows.parquet", "rows.parquet.tmp"),
        ("rows.parquet", "rows.csv"),
    ],
)
def test_a_copy_is_left_out_and_named(read, tmp_path, original, copy):
    for name in (original, copy):
        save(tmp_path / "day=1" / name, id=1, amount=5)
    table = read(tmp_path, id="id")
    assert table.count().rows_in == 1
    assert any(note.startswith("Not read") and copy in note for note in table.notes)


@pytest.mark.parametrize(
    ("kept", "copies"),
    [
        ("a.csv b.csv.gz", "a.csv~ a.csv.1 a.CSV.gz a.tsv b.csv.gz.old c.csv.part a.csv_2024"),
        ("a.txt", "a.txt.gz a.txt.orig a.txt.2024-01-01"),
        ("a.csv b.csv.001 b.csv.002", ""),
        ("x.csv_0_0.csv.gz x.csv_0_1.csv.gz", ""),
        ("000000_0 000000_0_copy_1 late.parquet", "000000_0.bak late.snappy.parquet"),
        ("0.part 1.part", ""),
        ("2024.01.csv 2024.02.csv old/2024.01.csv", ""),
    ],
)
def test_copies_are_told_from_pieces_by_their_names(kept, copies):
    files = [File(f"/t/{name}", 1, "/t") for name in f"{kept} {copies}".split()]
    found = folders.without_copies(folders.named_csv(folders.without_backups(files)))
    assert [file.path.removeprefix("/t/") for file in found] == kept.split()


def test_only_the_committed_files_of_a_streaming_job_are_read(spark, read, tmp_path):
    save(tmp_path / "in" / "a.parquet", id=1, amount=5)
    rows = spark.readStream.schema("id long, amount long").parquet(str(tmp_path / "in"))
    writer = rows.writeStream.trigger(availableNow=True)
    writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "at")).awaitTermination()
    (tmp_path / "out" / "part-under-way.parquet").write_bytes(b"PAR1")
    assert read(tmp_path / "out", id="id").count().rows_in == 1


@pytest.fixture
def delta(tmp_path):
    table = tmp_path / "lake" / "payments"
    for amount in (5, 6):
        rows = pd.DataFrame({"id": [1], "amount": [amount], "day": [1]})
        write_deltalake(table, rows, partition_by=["day"], mode="overwrite")
    (tmp_path / "link").symlink_to(table / "day=1")
    return table


@pytest.mark.parametrize("part", ["day=1", "day=*", "*", "*/*.parquet", "file", "..", "../../link"])
def test_a_part_of_a_delta_table_is_refused(read, delta, part):
    path = next(delta.glob("*/*.parquet")) if part == "file" else delta / part
    with pytest.raises(BadInput, match=rf"Delta table file:{delta}, .*--date"):
        read(path, id="id")


def test_a_delta_table_is_not_read_as_parquet(read, delta):
    with pytest.raises(BadInput, match=r"is a Delta table.*Remove `format: parquet`"):
        read(delta, id="id", input={"format": "parquet"})


def test_a_format_that_is_not_read_is_named(read, tmp_path):
    (tmp_path / "loans.sas7bdat").write_bytes(bytes(12) + b"\xc2\xea")
    with pytest.raises(BadInput, match=r"\.sas7bdat files are not read"):
        read(tmp_path / "loans.sas7bdat")
