"""Structs, arrays and maps."""

import pytest

from fraud_spark.data.sources.scan import with_metadata
from fraud_spark.errors import BadInput

ROWS = """SELECT * FROM VALUES
    (1, named_struct('id', 'a', 'geo', named_struct('Lat Deg', 1.5)), array(2, 3), map('k', 7)),
    (2, NULL, array(), map('other', 8))
    AS t(id, device, items, attrs)"""
JUDGED = "SELECT 1 id, 5 amount, named_struct('fraud', 1, 'loss', 9) review"


@pytest.fixture
def rows(spark):
    return spark.sql(ROWS)


def test_fields_are_columns_under_either_spelling(read, values, rows):
    table = read(rows, id="id", entities=["device.id"], amount="device_geo_lat_deg")
    assert (table.schema.entities, table.schema.numbers) == (["device_id"], ["device_geo_lat_deg"])
    assert values(table, "device_id", "_amount") == [("a", 1.5), (None, None)]


def test_sql_reads_structs_arrays_and_maps(read, values, rows):
    derived = {"device": "device.id", "north": "device.geo.`Lat Deg` > 0", "n": "size(items)"}
    settings = {"input": {"where": "size(attrs) > 0"}, "config": {"keep": ["items"]}}
    schema = read(rows, id="id", derived=derived | {"k": "attrs['k']"}).schema
    table = read(rows, schema=schema, **settings)
    assert values(table, "device", "north", "n", "k", "_kept_items") == [
        ("a", 1, 2, 7, "[2,3]"),
        (None, None, 0, None, "[]"),
    ]


def test_a_model_of_nested_columns_scores_a_flat_csv(read, values, rows):
    schema = read(rows, id="id", derived={"n": "size(items)"}).schema
    table = read(
        'id,device_id,device.geo.Lat Deg,items\n1,a,2.5,"[4,5,6]"\n2,b,1,[oops\n', schema=schema
    )
    assert values(table, "device_id", "n") == [("a", 3)]
    assert table.count().reasons == {"items is not JSON of the type that training saw": 1}


def test_a_field_gives_way_to_a_column_of_its_name(read, values, rows):
    both = rows.selectExpr("*", "'real' AS device_id")
    table = read(both, id="id", entities=["device.id"], derived={"x": "device.id || device_id"})
    assert values(table, table.schema.entities[0], "x")[0] == ("a", "areal")
    assert any('"device.id" is device_id_2' in note for note in table.notes)


def test_a_column_that_appears_later_does_not_replace_a_field(read, values, rows):
    schema = read(rows, id="id").schema
    both = rows.selectExpr("*", "'real' AS device_id")
    assert values(read(both, schema=schema), "device_id") == ["a", None]


def test_a_derived_column_may_replace_a_field(read, values, rows):
    schema = read(rows, id="id", derived={"device_id": "upper(device.id)"}).schema
    assert schema.categories == ["device_id"]
    assert values(read(rows, schema=schema), "device_id") == ["A", None]


def test_excluding_a_struct_excludes_its_fields(spark, read):
    assert read(spark.sql(JUDGED), id="id", exclude=["review"]).schema.numbers == ["amount"]


def test_the_struct_that_holds_the_label_cannot_be_read(spark, read):
    with pytest.raises(BadInput, match='reads "review", which tells the outcome'):
        read(spark.sql(JUDGED), id="id", label="review.fraud", derived={"x": "to_json(review)"})


def test_a_schema_from_before_fields_were_columns_reads_json(spark, read, values, rows):
    """It must give what it gives for that text, made ids too."""
    texts = rows.selectExpr("id", *(f"to_json({n}) AS {n}" for n in ("device", "items", "attrs")))
    types = dict.fromkeys(["device", "items", "attrs"], "text")
    trained = read(
        texts, types=types, derived={"device_id": "get_json_object(device, '$.id') || '!'"}
    )
    scored = read(rows, schema=trained.schema)
    assert values(scored, "_id", "device_id") == values(trained, "_id", "device_id")
    assert set(values(scored, "device_id")) == {"a!", None}


def test_clean_reads_as_its_source_did(read, values, rows, tmp_path):
    rows.selectExpr("*", "'real' AS device_id").write.parquet(str(tmp_path / "source"))
    settings = {"id": "id", "entities": [["device.id", "device_id"]], "exclude": ["device.geo"]}
    settings["derived"] = {"n": "size(items)"}
    table = read(tmp_path / "source", every=True, **settings)
    copied = table.rows.select(*(n for n in table.rows.columns if n[0] != "_"), "_id")
    clean = with_metadata(copied, table.schema)
    clean.write.format("delta").save(str(tmp_path / "clean"))
    again = read(tmp_path / "clean", **settings)
    assert again.schema.inputs == table.schema.inputs
    assert values(again, *again.schema.inputs) == [(2, "a|real"), (0, None)]


def test_a_side_table_may_be_nested_and_give_a_part_of_a_key(spark, read, values, tmp_path):
    version = "SELECT 'a' id, DATE '0001-01-01' since, named_struct('bank', 7) home, array(1) tags"
    spark.sql(version).write.parquet(str(tmp_path / "t"))
    source = {"path": str(tmp_path / "t"), "key": {"device.id": "id"}, "time": "since"}
    table = read(
        spark.sql(ROWS).selectExpr("*", "DATE '2024-01-02' at"),
        config={"tables": {"t": source}},
        id="id",
        time="at",
        entities=[["t__home.bank", "device.id"]],
        derived={"n": "array_size(t__tags)"},
    )
    assert values(table, *table.schema.entities, "n") == [("7|a", 1), (None, None)]
