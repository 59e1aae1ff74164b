import pytest

from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.bundle.migrations import _schema_from_format_1


def csv(*cells):
    return "id,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))


@pytest.fixture
def frame(spark):
    return lambda *cells, kind="string": spark.createDataFrame(
        enumerate(cells), f"id int, x {kind}"
    )


@pytest.mark.parametrize("derived", [{}, {"party": "x"}])
def test_a_placeholder_is_no_entity(read, values, frame, derived):
    name = next(iter(derived), "x")
    rows = frame("UNKNOWN", "Unknown", "(none)", "N/A", "-", "unknown shop", "0")
    table = read(rows, id="id", entities=[name], derived=derived)
    assert values(table, name) == [None] * 5 + ["unknown shop", "0"]


LISTED = {"input": {"missing": [99_999_999, -1.0]}, "id": "id"}


def test_a_listed_number_is_missing_however_it_is_written(read, values):
    written = csv("99999999", "99999999.0", "9.9999999e7", '"99,999,999.00"', "-1", "2.5")
    table = read(written, **LISTED)
    assert (values(table, "x"), table.count().rejected) == ([None] * 5 + [2.5], 0)


@pytest.mark.parametrize(("kind", "cast"), [("double", float), ("float", float), ("int", int)])
def test_a_listed_number_is_missing_however_it_is_stored(read, values, frame, kind, cast):
    rows = frame(*map(cast, (99_999_999, -1, 2)), kind=kind)
    assert values(read(rows, **LISTED), "x") == [None, None, 2]


def test_a_code_that_only_looks_like_a_listed_number_is_kept(read, values):
    assert values(read(csv("-1.00", "-01", "a", "b"), **LISTED), "x") == [None, "-01", "a", "b"]


def test_stored_text_is_kept_and_a_csv_follows_training(read, values, frame):
    cells = ["NA", None, "Europe", "n/a"]
    trained = read(frame(*cells), id="id", config={"segments": ["x"]})
    assert values(trained, "x") == values(trained, "_segment_x") == cells
    scored = read(csv("NA", "", "Europe", "NULL"), schema=trained.schema)
    assert values(scored, "x") == ["NA", None, "Europe", None]


def test_na_in_a_csv_is_a_level_among_two_letter_codes(read, values):
    assert values(read(csv("NA", "", "ZA", "DE"), id="id"), "x") == ["NA", None, "ZA", "DE"]


def test_na_that_was_missing_in_training_is_so_in_any_format(read, values, frame):
    trained = read(csv("NA", "web", "shop"), id="id")
    scored = read(frame("NA", "web", "shop"), schema=trained.schema)
    assert values(trained, "x") == values(scored, "x") == [None, "web", "shop"]


@pytest.mark.parametrize("entities", [[], ["x"]])
def test_a_schema_of_format_1_reads_these_words_as_it_did(read, values, frame, entities):
    rows = frame("NA", "ZA", "DE", "UNKNOWN")
    stored = read(rows, id="id", entities=entities).schema.model_dump()
    schema = InputSchema.model_validate(_schema_from_format_1(stored))
    assert values(read(rows, schema=schema), "x") == [None, "ZA", "DE", "UNKNOWN"]


def test_a_value_may_be_missing_in_some_columns_only(spark, read, values):
    missing = [-9, {"Old Age": -1, "shop": ["?"]}]
    text = "id,Old Age,change,shop\n1,-1,-1,?\n2,-9,-9,a\n3,5,5,-1\n"
    trained = read(text, id="id", input={"missing": missing})
    cells = [(1, -1, -1.0, "?"), (2, -9, -9.0, "a"), (3, 5, 5.0, "-1")]
    scored = read(
        spark.createDataFrame(cells, ["id", "old_age", "change", "shop"]), schema=trained.schema
    )
    for table in (trained, scored):
        assert values(table, "old_age", "change", "shop") == [
            (None, -1, None),
            (None, None, "a"),
            (5, 5, "-1"),
        ]


def test_a_misspelt_column_of_missing_values_is_named(read, frame):
    with pytest.raises(BadInput, match='`missing` is "y"'):
        read(frame("a"), id="id", input={"missing": {"y": [-1]}})
