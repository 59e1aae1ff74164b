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


def test_names_that_collide_are_both_named():
    with pytest.raises(BadInput, match='"Amount" and "amount %"'):
        column_names.original_names(["Amount", "amount %"], "t.csv")


def test_too_many_columns_are_refused():
    with pytest.raises(BadInput, match="limit is 5,000"):
        column_names.original_names([f"x{n}" for n in range(5_001)], "t.csv")
