import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraud_spark.config import column_names
from fraud_spark.errors import BadInput


@pytest.mark.parametrize(
    ("name", "clean"),
    [
        (" Loan Amount ($) ", "loan_amount"),
        ("id-01", "id_01"),
        ("a.b`[c]<", "a_b_c"),
        ("__x__y", "x_y"),
        ("Größe", "größe"),
        ("राशि", "राशि"),
    ],
)
def test_names_are_cleaned(name, clean):
    assert column_names.normalize(name) == clean


@given(st.text())
def test_a_cleaned_name_is_safe_and_cannot_be_one_of_ours(name):
    clean = column_names.normalize(name)
    assert not clean.startswith("_")
    assert "__" not in clean
    assert not set(clean) & set("`'\". \\$")


def test_an_exact_match_beats_one_that_ignores_punctuation():
    assert column_names.find("isFraud", ["is_fraud"]) == "is_fraud"
    assert column_names.find("V1.0", ["v10", "v1_0"]) == "v1_0"
    assert column_names.find("a111", ["a_1_11", "a_11_1"]) is None


@pytest.mark.parametrize(
    ("header", "cleaned"),
    [
        (["Account", "Account", "Account"], ["account", "account_2", "account_3"]),
        (["a", "a", "a_2"], ["a", "a_3", "a_2"]),
        (["Amount %", "Amount"], ["amount_2", "amount"]),
    ],
)
def test_names_that_collide_are_numbered(header, cleaned):
    assert column_names.original_names(header, "t.csv") == dict(zip(cleaned, header, strict=True))


def test_a_numbered_column_is_found_by_its_own_spelling():
    names = column_names.original_names(["Fee ($)", "Fee (%)", "Bank", "Bank"], "t.csv")
    found = [column_names.find(name, names) for name in ("fee (%)", "Fee ($)", "Bank", "Bank.2")]
    assert found == ["fee_2", "fee", "bank", "bank_2"]


def test_numbered_columns_keep_their_names_in_another_order():
    known = column_names.original_names(["Fee ($)", "Fee (%)"], "t.csv")
    present = column_names.original_names(["Fee (%)", "Fee ($)"], "t.csv")
    assert column_names.renamings_by_original(present, known) == {"fee": "fee_2", "fee_2": "fee"}


def test_too_many_columns_are_refused():
    with pytest.raises(BadInput, match="limit is 5,000"):
        column_names.original_names([f"x{n}" for n in range(5_001)], "t.csv")
