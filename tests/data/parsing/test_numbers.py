from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraud_spark.data.parsing.numbers import infer_mark, number_formats, number_sql
from fraud_spark.errors import BadInput

STYLES = [
    "{sign}{plain}",
    "{sign}${grouped}",
    "{sign}{grouped} €",
    "{sign}{plain}%",
    "EUR {sign}{spaced}",
    "{opening}{grouped}{closing}",
    "{plain}{sign}",
]
amounts = st.decimals(-(10**9), 10**9, places=2)


def written(amount: Decimal, style, mark):
    grouped = f"{abs(amount):,}"
    minus = amount < 0
    text = style.format(
        plain=abs(amount),
        grouped=grouped,
        spaced=grouped.replace(",", "\u00a0"),
        sign="-" * minus,
        opening="(" * minus,
        closing=")" * minus,
    )
    return text if mark == "." else text.translate(str.maketrans(".,", ",."))


@given(amounts, st.sampled_from(STYLES), st.sampled_from(".,"))
def test_a_value_with_cents_shows_its_decimal_mark(amount, style, mark):
    assert infer_mark([number_formats(Counter([written(amount, style, mark)]))]) == mark


@pytest.mark.parametrize("mark", ".,")
@settings(max_examples=3)
@given(st.lists(amounts, min_size=30, max_size=30))
def test_numbers_come_back_as_they_were_written(spark, mark, drawn):
    texts = [written(amount, style, mark) for amount in drawn for style in STYLES]
    frame = spark.createDataFrame([(text,) for text in texts], "v string")
    read = [row[0] for row in frame.selectExpr(number_sql("v", mark, plain=False)).collect()]
    assert read == [float(amount) for amount in drawn for _ in STYLES]


def test_misplaced_separators_are_not_read_as_thousands(spark):
    texts = ["1,20", "0,123", "1,2345", "12 34", "1,20,000", "1e3"]
    frame = spark.createDataFrame([(text,) for text in texts], "v string")
    read = [row[0] for row in frame.selectExpr(number_sql("v", ".", plain=True)).collect()]
    assert read == [None, None, None, None, 120_000, 1_000]


AMBIGUOUS = 'id,Total Due\na,"1,200"\nb,"3,400"\n'


def test_an_ambiguous_number_names_its_column_and_the_setting(read):
    with pytest.raises(BadInput, match=r'"Total Due".*input\.decimal'):
        read(AMBIGUOUS, id="id")


def test_decimal_settles_an_ambiguous_number(read, values):
    assert values(read(AMBIGUOUS, id="id", input={"decimal": ","}), "total_due") == [1.2, 3.4]


def test_the_other_columns_settle_an_ambiguous_one_and_the_output_says_so(read, values):
    table = read("id;due;rate\na;1.200;0,5\nb;3.400;1,25\n", id="id")
    assert values(table, "due", "rate") == [(1200, 0.5), (3400, 1.25)]
    assert "input.decimal" in table.notes[0]
