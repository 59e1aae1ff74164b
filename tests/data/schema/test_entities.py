import pytest

from fraud_spark.config.input import ColumnsConfig
from fraud_spark.data.schema.entities import resolve_entities
from fraud_spark.errors import BadInput


def resolved(entities, taken=()):
    return resolve_entities(ColumnsConfig.checked({"entities": entities}), str.lower, taken)


def test_each_key_and_role_is_one_column():
    roles = {"party": [["a", "x"], ["b", "y"]], "account": ["from", "to"]}
    entities = resolved(["Card", ["bank", "no"], roles, "to", ["card"]], taken=["bank_no"])
    assert entities.names == ["card", "bank_no_2", "a_x", "b_y", "from", "to"]
    assert entities.same == [["a_x", "b_y"], ["from", "to"]]
    assert entities.keys == {"bank_no_2": ["bank", "no"], "a_x": ["a", "x"], "b_y": ["b", "y"]}


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([[]], "expected a column"),
        ([{"account": "sender"}], "expected a column"),
        ([[["a"]]], "expected a column"),
        ([{"account": ["a", ["b", "c"]]}], "same number of columns"),
        ([{"x": ["a", "b"]}, {"y": ["B", "c"]}], '"b" as a role twice'),
    ],
)
def test_a_wrong_entry_is_named(entities, message):
    with pytest.raises(BadInput, match=message):
        resolved(entities)


def test_a_key_is_unambiguous_and_missing_if_a_part_is(read, values):
    text = "id,bank,no,x\n1,a|,b,1\n2,a,|b,1\n3,a%7C,b,1\n4,,b,1\n5,a,UNKNOWN,1\n"
    table = read(text, id="id", entities=[["bank", "no"]])
    assert values(table, "bank_no") == ["a%7C|b", "a|%7Cb", "a%257C|b", None, None]
    assert table.schema.inputs == ["x", "bank_no"]


def test_a_key_is_the_same_from_any_stored_type(spark, read, values):
    def rows(kind):
        return spark.sql(f"SELECT 1 id, CAST(7 AS {kind}) bank, CAST(123456789 AS {kind}) n")

    settings = {"id": "id", "derived": {"no": "n + 1"}, "entities": [["bank", "no"]]}
    schema = read(rows("BIGINT"), **settings).schema
    for data in (rows("INT"), rows("DOUBLE"), "id,bank,n\n1,7.0,123456789\n"):
        assert values(read(data, schema=schema), "bank_no") == ["7|123456790"]


def test_a_part_that_was_rounded_is_refused(read):
    with pytest.raises(BadInput, match=r'"no".*digits are lost'):
        read("id,bank,no\n1,7,4.53201E+15\n", id="id", entities=[["bank", "no"]]).count()
