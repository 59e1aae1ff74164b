from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.runtime.session import job_settings


def saved(folder, **columns):
    path = folder / f"{len(list(folder.iterdir()))}.parquet"
    pd.DataFrame(columns).to_parquet(path)
    return path


def test_kinds_are_chosen_by_the_values(read, values):
    lines = [
        f"{n},{n:05},{n % 3:02},{n}.5,{n % 2 == 0},k{n}x,we would like loan {n},2020-01-02,,{age}"
        for n, age in enumerate("123U5" * 6)
    ]
    table = read(
        "\n".join([",id,branch,rate,online,token,remark,opened,gone,age", *lines]), id="id"
    )
    assert table.schema.numbers == ["rate", "online"]
    assert table.schema.categories == ["branch", "age"]
    assert table.schema.left_out == {
        "unnamed_0": "a row index or unnamed",
        "token": "different in every row",
        "remark": "free text",
        "opened": "a date",
        "gone": "empty",
    }
    assert "Left out (free text): remark." in table.notes
    assert values(table, "_id", "branch", "rate", "online")[1] == ("00001", "01", 1.5, 0)


def test_stored_types_and_awkward_names_are_read(read, values, tmp_path):
    moments = pd.to_datetime(["2020-01-01 10:00:00.123456789"])
    columns = {
        "row.id": [7],
        "at": moments,
        "settled": moments.tz_localize("UTC"),
        "day": [date(2020, 1, 2)],
        "fee [`$`] <": [Decimal("1.50")],
        "0": [True],
        "tags": [["a"]],
        "bad": [True],
    }
    path = saved(tmp_path, **columns)
    table = read(path, id="row id", time="at", label="bad", every=True)
    assert table.schema.numbers == ["fee", "0"]
    assert values(table, "_id", "_time", "settled", "day", "fee", "0", "tags", "bad") == [
        ("7", *["2020-01-01 10:00:00.123456"] * 2, "2020-01-02 00:00:00", 1.5, 1, '["a"]', 1)
    ]
    assert not table.costly


def test_naive_times_are_read_in_the_configured_zone(spark, read, tmp_path):
    noon = pd.to_datetime(["2020-06-01 12:00"])
    path = saved(tmp_path, nanos=noon, micros=noon.as_unit("us"), text=["2020-06-01 12:00"])
    with job_settings(spark, "Europe/Berlin"):
        times = {read(path, time=time).count().first_micros for time in ("nanos", "micros", "text")}
    assert times == {pd.Timestamp("2020-06-01 10:00Z").value // 1000}


def test_a_numeric_time_needs_its_unit(read):
    with pytest.raises(BadInput, match=r"time_unit.*from 1970.*spreadsheet"):
        read("id,step\na,1.5\n", time="step")


def test_a_numeric_time_counts_from_1970(read, values):
    table = read("id,step\na,1.5\n", id="id", time="step", time_unit="day")
    assert values(table, "_time") == ["1970-01-02 12:00:00"]


def test_scoring_reads_another_format_as_training_did(read, values, tmp_path):
    path = saved(tmp_path, id_01=[1.0, None], mcc=[5411.0, None], on=[True, False], y=[0, 1])
    trained = read(path, label="y")
    schema = InputSchema.model_validate_json(trained.schema.model_dump_json())
    scored = read("ON,MCC,id-01,extra\nfalse,NA,,x\ntrue,5411.0,1,y\n", schema=schema)
    columns = ("_id", "id_01", "mcc", "on")
    assert values(scored, *columns) == values(trained, *columns)
    assert {row[2] for row in values(scored, *columns)} == {"5411", None}
    assert scored.schema.label is None


def test_scoring_names_a_feature_that_is_missing(read):
    schema = read("id,Income,age\n1,2,3\n", id="id").schema
    with pytest.raises(BadInput, match='lacks "Income"'):
        read("id,age\n1,3\n", schema=schema)


def test_hash_ids_ignore_order_and_what_arrives_with_the_label(read, values):
    before = read("a,b,y,reported\n1,,,\n,1,,\n1,,,\n2,2,1,2020-01-31\n", label="y")
    after = "a,b,y,reported\n2,2,1,2020-01-31\n1,,0,\n1,,1,2020-02-20\n,1,0,\n"
    ids = values(before, "_id", "a", "b")
    assert len({row[0] for row in ids}) == 4
    assert values(read(after, schema=before.schema), "_id", "a", "b") == ids


@pytest.mark.parametrize("ids", [[5, -70, 69, 2**62, -70], ["a", "-70", "b", "-70"]])
def test_a_duplicate_id_is_named(read, tmp_path, ids):
    read(saved(tmp_path, id=ids[:-1]), id="id").check_ids()
    with pytest.raises(BadInput, match='"-70" occurs 2 times'):
        read(saved(tmp_path, id=ids), id="id").check_ids()


def test_the_usual_labels_need_no_setting(read, values):
    words = ["1", "0.0", "Yes", "n", "TRUE", "'0'", "NA"]
    text = "id,y\n" + "".join(f"{n},{word}\n" for n, word in enumerate(words))
    assert values(read(text, id="id", label="y"), "_label") == [1, 0, 1, 0, 1, 0, None]


def test_a_rare_third_label_is_named(spark, read):
    rows = spark.range(100_000).selectExpr("id", "IF(id = 777, 2, id % 2) y")
    with pytest.raises(BadInput, match=r'"0", "1", "2".*columns\.positive'):
        read(rows, id="id", label="y").count()


def test_a_label_value_that_training_never_saw_is_not_good(read, values):
    text = "id,y\n1,Fraud\n2,OK\n"
    schema = read(text, id="id", label="y", positive="fraud").schema
    assert values(read(text + "3,pending\n", schema=schema), "_label") == [1, 0, None]


def test_a_column_that_is_filled_late_in_a_sorted_table_is_a_feature(spark, read):
    rows = spark.range(100_000).selectExpr("id", "IF(id > 95000, string(id / 7), NULL) late")
    assert read(rows, id="id").schema.numbers == ["late"]


@pytest.mark.parametrize(
    ("settings", "rejected"),
    [
        ({"exclude": ["b"]}, 0),
        ({"exclude": ["b"], "every": True}, 1),
        ({"input": {"missing": ["oops"]}}, 0),
    ],
)
def test_only_columns_in_use_reject_a_row(read, settings, rejected):
    text = "id,a,b\n" + "".join(f"{n},{n}.5,{n}.5\n" for n in range(9)) + "9,1.5,oops\n"
    assert read(text, id="id", **settings).count().rejected == rejected


def test_a_delta_table_is_read_at_one_version(spark, read, tmp_path):
    spark.range(3).write.format("delta").option("path", str(tmp_path)).saveAsTable("pinned")
    tables = [read(tmp_path, id="id"), read(tmp_path, input={"path": None, "table": "pinned"})]
    spark.range(3, 5).write.format("delta").mode("append").save(str(tmp_path))
    assert [(table.version, table.count().usable) for table in tables] == [("0", 3)] * 2


def test_a_catalog_view_has_no_version(spark, read, tmp_path):
    spark.range(3).createOrReplaceTempView("plain_view")
    table = read(tmp_path, input={"path": None, "table": "plain_view"})
    assert (table.version, table.count().usable) == (None, 3)


def test_a_wide_table_is_read(spark, read):
    lines = [[f"x{n}" for n in range(500)], *([f"{row}.5"] * 500 for row in range(3))]
    table = read("\n".join(map(",".join, lines)))
    assert (len(table.schema.numbers), table.count().usable) == (500, 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "isfruad"}, 'columns.label is "isfruad".*Did you mean "isFraud"'),
        ({"exclude": ["nothing"]}, 'columns.exclude is "nothing"'),
        ({"id": "n", "entities": ["N"]}, "one role only"),
        ({"amount": "shop"}, "Name a column of numbers"),
        ({"input": {"path": "/no/such.csv"}}, "does not exist"),
        ({"input": {"path": None, "table": "no_such"}}, 'no table "no_such"'),
        ({"input": {"format": "delta"}}, "cannot be read"),
        ({"input": {"format": "parquet"}}, "not Parquet"),
        ({"input": {"where": "nothing > 1"}}, "no column `nothing`"),
        ({"input": {"where": "n + 1"}}, "true or false"),
        ({"input": {"profile": "lendingclub"}}, 'Did you mean "lending_club"'),
    ],
)
def test_a_wrong_setting_is_named(read, settings, message):
    with pytest.raises(BadInput, match=message):
        read("n,shop,isFraud\n1,a,0\n", **settings)


@pytest.mark.parametrize("role", [{"id": "card"}, {"entities": ["card"]}])
def test_an_identifier_that_was_rounded_as_a_number_is_refused(spark, read, role):
    schema = read("card,x\n4532015112830366,1\n1e15,2\n1.2,3\n", **role).schema
    doubles = spark.createDataFrame([(2.0**53, 1), (1.2e16, 2)], "card double, x int")
    assert read(doubles.where("x = 1"), schema=schema).count().usable == 1
    for rounded in ("card,x\n7,1\n4.53201E+15,2\n", doubles):
        with pytest.raises(BadInput, match=r'"card".*digits are lost'):
            read(rounded, schema=schema).count()


@pytest.mark.parametrize("partitions", [1, 7])
def test_a_column_that_the_sample_misses_is_kept(spark, read, partitions):
    cells = {"number": "id", "written": "string(id / 4)", "word": "'ab'", "empty": "int(NULL)"}
    rare = (f"IF(id IN (1000, 99999), {sql}, NULL) {name}" for name, sql in cells.items())
    schema = read(spark.range(0, 1_000_000, 1, partitions).selectExpr("id", *rare), id="id").schema
    assert (schema.numbers, schema.categories) == (["number", "written"], ["word"])
    assert schema.left_out == {"empty": "empty"}


STATUSES = "id,y\n1,Chargedoff\n2,Defaulted\n3,Completed\n4,Current\n"


def test_several_label_values_can_be_bad(read, values):
    table = read(STATUSES, id="id", label="y", positive=["Chargedoff", "Defaulted", "Fraud"])
    assert values(table, "_label") == [1, 1, 0, 0]


@pytest.mark.parametrize("positive", ["Defualted", ["Chargedoff", "Defualted"]])
def test_a_misspelt_positive_value_is_named(read, positive):
    with pytest.raises(BadInput, match='Did you mean "defaulted"'):
        read(STATUSES, id="id", label="y", positive=positive)


def test_negative_leaves_the_other_label_values_unknown(read, values):
    table = read(STATUSES, id="id", label="y", positive="Defaulted", negative=["Completed"])
    assert (values(table, "_label"), table.count().good) == ([None, 1, 0, None], 1)
