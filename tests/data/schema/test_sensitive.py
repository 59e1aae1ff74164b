import json
import random
from collections import Counter

import pytest

from fraud_spark.config.input import InputConfig, SourceConfig
from fraud_spark.data.schema.describe import describe_table
from fraud_spark.data.schema.sensitive import contents, is_protected
from fraud_spark.data.side_table import read_columns
from fraud_spark.errors import BadInput
from fraud_spark.report.starter_config import starter_config

# The card schemes' and the banks' own test numbers.
CARDS = ["4111111111111111", "5555555555554444", "378282246310005", "6011111111111117"]
IBANS = ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "NL91ABNA0417164300"]
SSN = "078-05-1120"
PEOPLE = "id,ref,Sex,x\n" + "".join(f"{n},{CARDS[n % 4]},{'FM'[n % 2]},{n}\n" for n in range(8))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", CARDS),
        ("x", ["4111 1111 1111 1111", "5555-5555-5555-4444"]),
        ("x", [*(f"paid by {card}" for card in CARDS), *(f"cash {n}" for n in range(99))]),
        ("x", IBANS),
        ("x", [SSN]),
        ("x", ["ann@example.com", "b.o+b@mail.example.org"]),
        ("Applicant SSN", ["78051120", "219099999"]),
    ],
)
def test_values_that_identify_people_are_recognised(name, values):
    assert contents(name, Counter(values))


def test_ordinary_long_numbers_are_not_taken_for_cards():
    draw = random.Random(0)
    columns = [
        [str(1_700_000_000_000 + draw.randrange(10**9)) for _ in range(2_000)],
        [str(4 * 10**15 + n) for n in range(2_000)],
        [f"0.{card}" for card in CARDS],
        ["2024-01-31 10:11:12", "123456789"],
    ]
    assert [contents("x", Counter(values)) for values in columns] == [None] * 4


def test_a_flag_named_after_an_identifier_is_not_sensitive():
    assert contents("has_ssn", Counter("01")) is None


def test_protected_attributes_are_known_by_whole_words():
    named = ["SEX", "applicantGender", "race_1", "Marital Status", "MARRIAGE", "is_female"]
    assert all(map(is_protected, named))
    assert not any(map(is_protected, ["trace_id", "essex", "grace_days", "status", "email"]))


@pytest.mark.parametrize("features", [None, ["ref", "sex", "x"]])
def test_neither_a_segment_nor_a_listing_makes_such_a_feature(read, values, features):
    derived = {"woman": "sex = 'F'", "copy": "trim(ref)", "issuer": "left(ref, 6)"}
    table = read(PEOPLE, id="id", features=features, derived=derived, config={"segments": ["sex"]})
    assert (table.schema.numbers, table.schema.categories) == (["x"], ["issuer"])
    assert values(table, "_segment_sex")[:2] == ["F", "M"]
    assert "Left out (card numbers, which are never written out): ref, copy." in table.notes


def test_allow_lets_in_a_protected_attribute_and_changes_no_hashed_id(read, values):
    excluded, allowed = read(PEOPLE), read(PEOPLE, allow=["sex", "ref"])
    assert (excluded.schema.categories, allowed.schema.categories) == ([], ["sex"])
    assert values(excluded, "_id") == values(allowed, "_id") != []


def test_a_protected_attribute_is_no_entity(read):
    with pytest.raises(BadInput, match=r'entities has "Sex".*columns\.allow'):
        read(PEOPLE, entities=["sex"])


def test_card_numbers_stored_as_integers_are_no_feature(spark, read):
    rows = spark.createDataFrame(enumerate(map(int, CARDS)), "id int, ref long")
    assert read(rows, id="id").schema.numbers == []


def test_card_numbers_are_no_segment(read):
    with pytest.raises(BadInput, match=r'segments is "ref", which holds card numbers'):
        read(PEOPLE, config={"segments": ["ref"]})


def test_no_message_quotes_a_card_number(read):
    for fail in (
        lambda: read(PEOPLE, id="ref").check_ids(),
        lambda: read(PEOPLE, label="ref").count(),
        lambda: read(PEOPLE, time="ref"),
    ):
        with pytest.raises(BadInput, match=r'"\*\*\*"') as error:
            fail()
        assert not any(card in str(error.value) for card in CARDS)


def test_init_shows_them_as_left_out_and_quotes_no_card(spark, tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE)
    text = starter_config(describe_table(spark, InputConfig(path=str(tmp_path)), None))
    assert "left out: card numbers" in text
    assert "left out: a protected attribute" in text
    assert not any(card[:8] in text for card in CARDS)


@pytest.mark.parametrize("every", [False, True])
def test_a_reject_holds_only_the_columns_in_use(read, every):
    lines = [f"{n},{SSN},Ann,{n}.5" for n in range(9)]
    lines += [f"9,{SSN},Ann,lots", f"10,,,{SSN},Ann", f"{SSN},Ann,1.5"]
    text = "\n".join(["id,ssn,name,x", *lines])
    table = read(text, id="id", exclude=["ssn", "name"], every=every)
    found = {row.id: json.loads(row.record) for row in table.rejects.collect()}
    assert found == {"9": {"id": "9", "x": "lots"}, "10": {"id": "10"}, None: {}}


def test_the_message_for_a_side_table_quotes_only_the_columns_in_use(spark, tmp_path):
    (tmp_path / "rows.csv").write_text("id,name,x\n1,Ann,1.5\n2,Bob,lots\n")
    with pytest.raises(BadInput, match=r'not a number: \{"x":"lots"\}'):
        read_columns(spark, SourceConfig(path=str(tmp_path)), {"x": "number"})
