import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraud_spark.config.input import SourceConfig
from fraud_spark.data.sources import csv_header
from fraud_spark.data.sources.reader import open_source
from fraud_spark.errors import BadInput

words = st.text("ab,;\t|\"' \né", max_size=8).map(lambda inner: f"x{inner}y")


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("Report\n\nid,amount,shop\n1,2.5,a\n2,3.5,b\n", ("id", "amount", "shop")),
        ("Made by;Jo;\n;;\nid;amount;shop\n1;2,5;a\n2;3,5;b\n", ("id", "amount", "shop")),
        ("sep=|\nid|amount\n1|2\n3|4\n", ("id", "amount")),
        (",amount\n0,2.5\n1,3.5\n", ("", "amount")),
        ('a\tb\tc\td\te\n"1"\t2.5\t1\t2\t3\t4\n"2"\t3.5\t1\t2\t3\t4\n', ("", *"abcde")),
        ("id,amount\n1,2.5,\n2,3.5,\n", ("id", "amount", "")),
        ("id,amount,\n1,2.5\n2,3.5\n", ("id", "amount")),
    ],
)
def test_the_header_is_found(text, header):
    assert (
        csv_header.read_header(text, "t", *csv_header.dialect(text, SourceConfig())).names == header
    )


@settings(max_examples=6)
@given(
    st.lists(words, min_size=8, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_text_comes_back_as_it_was_written(read, values, notes, sep, end, quoting, encoding):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=sep, lineterminator=end, quoting=quoting)
    writer.writerows([("id", "note", "n"), *((f"r{n}", note, n) for n, note in enumerate(notes))])
    table = read(out.getvalue().encode(encoding), id="id", input={"encoding": encoding})
    assert values(table, "note", "n") == [(note, n) for n, note in enumerate(notes)]


def test_every_line_is_accounted_for(read, values):
    table = read(
        "\ufeffPayments for March\n"
        "id,shop,amount,state\n"
        "1,Total,1.5,settled\n2, Cafe ,NA,settled\n3,Cafe,2.5,open\n4,Cafe,3.5,settled\n"
        ",,,\n"
        "Payments that came late\n"
        "id,shop,amount,state\n"
        "5,Cafe,lots,settled\n6,Cafe,4.5\n7,Cafe,5.5,settled,x\n,Cafe,6.5,settled\n"
        "Total,,24.0,\n",
        id="id",
        amount="amount",
        input={"where": "State = 'settled'"},
    )
    counts = table.count()
    assert (counts.rows_in, counts.usable, counts.filtered, counts.skipped) == (11, 3, 1, 3)
    assert counts.reasons == {
        "the line has more or fewer fields than the header": 2,
        "amount is not a number": 1,
        "id is empty": 1,
    }
    assert values(table, "shop", "amount") == [("Total", 1.5), ("Cafe", None), ("Cafe", 3.5)]
    rejects = {row.id: json.loads(row.record) for row in table.rejects.collect()}
    assert set(rejects) == {"5", "6", "7", None}
    assert rejects["5"]["amount"] == "lots"


@pytest.mark.parametrize("ends", [["\r\n", "\n"], ["\n", "\r\n"], ["\r", "\r"]])
def test_line_ends_may_be_mixed(read, values, ends):
    lines = ["id,shop", "1,Caf\0e", '2,"Cafe"', '3,"Cafe"', "4,Cafe\u00a0", "5,Cafe"]
    table = read("".join(line + ends[at % 2] for at, line in enumerate(lines)), id="id")
    assert values(table, "shop")[1:] == ["Cafe"] * 4


def test_a_shop_called_total_is_not_a_total_line(read):
    text = "shop,city,amount\nTOTAL 12,Lyon,1.5\nCAFE 3,Nice,2.5\nTotal,,4.0\n"
    counts = read(text).count()
    assert (counts.usable, counts.skipped) == (2, 1)


def test_a_total_under_a_column_of_numbers_may_fill_every_cell(read):
    counts = read("n,amount,y\n1,1.5,1\n2,2.5,1\nTOTAL,4.0,2\n", label="y").count()
    assert (counts.usable, counts.skipped) == (2, 1)


def test_files_of_a_folder_are_matched_by_their_headers(read, values, tmp_path):
    folder = tmp_path / "exports [new]"
    (folder / "2024").mkdir(parents=True)
    (folder / "a.csv").write_text("id,Is Online,amount\n1,true,1.5\n")
    (folder / "2024" / "b.csv.gz").write_bytes(gzip.compress(b"amount;isOnline;ID\n2.5;FALSE;2\n"))
    (folder / "c.csv").write_text("id,amount\n3,3.5\n")
    (folder / "README.txt").write_text("About these files\n")
    table = read(folder, id="id")
    online = table.schema.find("is online")
    assert values(table, online, "amount") == [(1, 1.5), (0, 2.5), (None, 3.5)]
    assert "README.txt" in table.notes[0]
    assert "online" in table.notes[1].lower()


def test_folder_names_become_columns(read, values, tmp_path):
    for number, country in enumerate(["de", "fr"]):
        (tmp_path / f"country={country}").mkdir()
        (tmp_path / f"country={country}" / "a.csv").write_text(f"id,n\n{number},7\n")
    assert values(read(tmp_path, id="id"), "country", "n") == [("de", 7), ("fr", 7)]


@pytest.mark.parametrize(("note", "tasks"), [('"a,b"', 2), ('"a\nb"', 1)])
def test_a_large_file_is_split_unless_a_quote_spans_lines(spark, tmp_path, note, tasks):
    path = tmp_path / "large.csv"
    path.write_text("note,padding\n" + f"a,{'x' * 4000}\n" * 9000 + f"{note},last\n")
    scan = open_source(spark, SourceConfig(), str(path))
    assert scan.frame.rdd.getNumPartitions() == tasks
    assert scan.records.where("padding = 'last'").first().note == note.strip('"')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n\n", "is empty"),
        ("id,café\n1,2\n".encode("cp1252"), "encoding"),
        (b"id,note\n" + b"1,a\n" * 20 + b'2,"5 inch\n' + b"3,b\n" * 50, "never closed.*2,5 inch"),
        (bytes(12) + bytes(range(256)) * 4, "not text in any encoding"),
        ("id,x\n1,2\n".encode("utf-16"), "`input.encoding`"),
        (b"id,note\n" + b"1,a\n" * 20 + b'2,"' + b"x" * 1_100_000, "longer than the limit"),
    ],
    ids=["no bytes", "no lines", "encoding", "open quote", "binary", "utf-16", "long field"],
)
def test_a_file_that_cannot_be_read_gets_a_message(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_the_second_column_of_a_name_is_numbered(read, values):
    table = read("id,Account,Account\n1,a,b\n", id="id", entities=["account_2"])
    assert values(table, "account", "account_2") == [("a", "b")]


def after_64_kb(last):
    return b"id,name\n" + b"".join(b"%d,Smith\n" % n for n in range(9000)) + b"a," + last + b"\n"


@pytest.mark.parametrize(("name", "encoding"), [(b"M\xfcller", "utf-8"), (b"M\x81ller", "cp1252")])
def test_bytes_that_misfit_the_encoding_stop_the_job_wherever_they_are(read, name, encoding):
    with pytest.raises(BadInput, match=rf"0\.csv is not {encoding} text.*`input.encoding`"):
        read(after_64_kb(name), id="id", input={"encoding": encoding}).count()


def test_a_replacement_character_in_valid_text_is_a_value(read, values):
    table = read(after_64_kb("M\ufffdller à Åre 😀".encode()), id="id")
    assert table.count().usable == 9001
    assert values(table, "name")[-1].lower() == "m\ufffdller à åre 😀"


def test_a_delimiter_may_be_any_character(read, values):
    table = read("id§größe\n1§2.5\n2§3.5\n", id="id", input={"delimiter": "§"})
    assert values(table, "größe") == [2.5, 3.5]


def test_the_line_with_an_open_quote_is_shown_without_its_card_number(read):
    text = "card,note\n" + "1,a\n" * 20 + '4532 0151 1283 0366,"5 inch\n' + "3,b\n" * 50
    with pytest.raises(BadInput, match=r"starts: \*\*\*,5 inch"):
        read(text)
