"""What the first lines of a CSV file say: its dialect, its header, and the titles above that."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from clevercsv import Detector

from fraud_spark.config.input import SourceConfig
from fraud_spark.errors import BadInput
from fraud_spark.runtime.storage import StoragePath

HEAD_BYTES = (2**16, 2**21)
_HEAD_RECORDS = 200
_DIALECT_CHARACTERS = 2**14
_DIALECT_LINES = 12
_CONTROL = re.compile(r"[\x00\x02-\x08\x0e-\x1a]")
"""Less those that serve as delimiters."""
_DELIMITERS = [",", ";", "\t", "|"]


@dataclass(frozen=True)
class CsvHeader:
    delimiter: str
    escape: str
    line_end: str
    names: tuple[str, ...]
    titles: tuple[tuple[str, ...], ...]
    starts_with_words: bool
    """Whether the first column holds words, so that "Total" could be one of its values."""


def wrong_encoding(name: str, encoding: str) -> BadInput:
    return BadInput(
        f"{name} is not {encoding} text. Set `input.encoding` to the one it was saved in, "
        "such as cp1252 or utf-16."
    )


def first_lines(file: StoragePath, name: str, encoding: str) -> str:
    """Enough whole lines to show the header and a few rows."""
    wrong = wrong_encoding(name, encoding)
    for size in HEAD_BYTES:
        head = file.read(size)
        if _is_binary(head):
            raise BadInput(
                f"{name} is not CSV, Parquet or Delta: it is not text in any encoding. Unpack it "
                "or save it as one of them."
            )
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(head).removeprefix("\ufeff")
        except UnicodeError:
            raise wrong from None
        if "\0" in text[:8]:
            raise wrong
        if len(head) < size:
            return text
        if len(text.splitlines()) > _DIALECT_LINES:
            break
    return text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text


def _is_binary(head: bytes) -> bool:
    """So that no `encoding` would help. UTF-16 and UTF-32 have zero bytes, as binary formats do."""
    if b"\0" not in head:
        return False
    for encoding in ("latin-1", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        with suppress(UnicodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(head)
            # An export may pad its fields with zeros, but not its header.
            first_line, *others = re.split("[\r\n]", text, maxsplit=1)
            is_plain = len(_CONTROL.findall(text.replace("\0", ""))) <= len(text) / 50
            if others and is_plain and "\0" not in first_line:
                return False
    return True


def dialect(text: str, source: SourceConfig) -> tuple[str, str]:
    """The delimiter and the character that escapes a quote."""
    lines = text.replace("\0", "").splitlines()
    count = max(_DIALECT_LINES, text.count("\n", 0, _DIALECT_CHARACTERS))
    delimiters = [source.delimiter] if source.delimiter else _DELIMITERS
    detected = Detector().detect("\n".join(lines[:count]), delimiters=delimiters)
    delimiter = source.delimiter or (detected and detected.delimiter) or ","
    return delimiter, "\\" if detected and detected.escapechar == "\\" else '"'


def read_header(text: str, name: str, delimiter: str, escape: str) -> CsvHeader | None:
    """None for a file of blank lines."""
    records = _records(text, name, delimiter, escape)
    if not records:
        return None
    cells: Counter[int] = Counter()
    for record in records:
        cells[len(record)] += len(record)
    width = cells.most_common(1)[0][0]
    fullest = max(_filled(record[:width]) for record in records)
    # A title fills a cell or two. A header fills nearly all, but for that of a row index.
    at = next(i for i, r in enumerate(records) if _filled(r) + (not r[0]) >= 0.8 * fullest)
    body = [record for record in records[at + 1 :] if len(record) == width]
    # One of them may be the total.
    words = sum(bool(re.match(r"\D*$|[^\W\d_]+\s", record[0])) for record in body)
    header = _fit_width(records[at], body, width)
    # Files that were joined mix their line ends. Cut at LF, and a CR is trimmed as padding.
    line_end = "\n" if text.count("\n") >= text.count("\r") - text.count("\r\n") else "\r"
    return CsvHeader(
        delimiter, escape, line_end, header, tuple(records[:at]), words > max(1, len(body) / 4)
    )


def _records(text: str, name: str, delimiter: str, escape: str) -> list[tuple[str, ...]]:
    csv.field_size_limit(max(csv.field_size_limit(), *HEAD_BYTES))
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        escapechar=None if escape == '"' else escape,
        skipinitialspace=delimiter != " ",
    )
    try:
        records = [tuple(cell.strip() for cell in r) for r in islice(reader, _HEAD_RECORDS)]
    except csv.Error as error:
        raise BadInput(f"{name} cannot be read as CSV: {error}.") from None
    return [record for record in records if any(c.isalnum() for cell in record for c in cell)]


def _filled(record: tuple[str, ...]) -> int:
    return sum(map(bool, record))


def _fit_width(header: tuple[str, ...], body: list[tuple[str, ...]], width: int) -> tuple[str, ...]:
    """The header at the width of the rows, where only one of the two ends in a delimiter."""
    if len(header) == width - 1:
        # R leaves out the header's first cell when it writes row names.
        return ("", *header) if all(record[-1] for record in body) else (*header, "")
    return header if any(header[width:]) else header[:width]
