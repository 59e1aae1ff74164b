"""Reads CSV files on the executors, as text, and marks the lines that are not rows."""

import codecs
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from fraud_spark.config import column_names
from fraud_spark.config.input import SourceConfig
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.sources import csv_header, folders
from fraud_spark.data.sources.csv_header import CsvHeader
from fraud_spark.data.sources.scan import BROKEN, FILE, SKIPPED, Scan, one_spelling, stacked
from fraud_spark.errors import BadInput
from fraud_spark.runtime.frames import file_path
from fraud_spark.runtime.listing import File, literal
from fraud_spark.runtime.storage import StoragePath

MAX_FIELD_LENGTH = 1_000_000
_WORTH_SPLITTING_BYTES = 32 * 2**20
_UNREADABLE = "\ufffd"
"""What Java makes of bytes that do not fit the encoding."""
_CELLS_COMPARED = 8
_FEWEST_DELIMITERS = 5

# These match from the start of a line whose filled cells are joined by \x1f.
_BLANK = r"(?:NA\b|[^\p{L}\p{N}])*+$"
_REMARK = r"(?=[^\x1f]*\p{L} )[^\x1f]*+$"
_TOTAL = r"(?i:((grand|sub)[ -]?)?(totals?|totaal|totale|sum|summe|gesamt(summe)?)\b(?![-_]))"
_THEN_NUMBERS = r"[^\x1f]*+(?!.*\d[-/:]\d)\P{L}*+$"


def read_csv(spark: SparkSession, path: str, files: list[File], source: SourceConfig) -> Scan:
    """Files are matched by their headers, so each may order its columns in its own way."""
    groups = _by_head(spark, files, path, source)
    parts = [_read_alike(spark, path, own, head, source.encoding) for head, own in groups.items()]
    return replace(
        stacked(one_spelling(parts), path),
        delimiter=next(iter(groups)).delimiter,
        size=sum(file.size for file in files),
    )


def _by_head(
    spark: SparkSession, files: list[File], path: str, source: SourceConfig
) -> dict[CsvHeader, list[File]]:
    dialects: dict[str, tuple[str, str]] = {}
    groups: dict[CsvHeader, list[File]] = defaultdict(list)
    for file in files:
        name = path if len(files) == 1 else file.path
        text = csv_header.first_lines(StoragePath(spark, file.path), name, source.encoding)
        first_line = text.partition("\n")[0]
        if first_line not in dialects or '\\"' in text:
            dialects[first_line] = csv_header.dialect(text, source)
        if head := csv_header.read_header(text, name, *dialects[first_line]):
            groups[head].append(file)
    if not groups:
        raise BadInput(f"{path} is empty: it has no header and no rows.")
    return _merged(groups)


def _merged(groups: dict[CsvHeader, list[File]]) -> dict[CsvHeader, list[File]]:
    """One scan for files that differ only in their titles, as dated reports do."""
    alike: dict[tuple[object, ...], list[CsvHeader]] = defaultdict(list)
    for head in groups:
        alike[head.delimiter, head.escape, head.line_end, head.header].append(head)
    return {
        replace(
            heads[0],
            titles=tuple(title for head in heads for title in head.titles),
            starts_with_words=any(head.starts_with_words for head in heads),
        ): [file for head in heads for file in groups[head]]
        for heads in alike.values()
    }


def _read_alike(
    spark: SparkSession, path: str, files: Sequence[File], head: CsvHeader, encoding: str
) -> Scan:
    cells = [f"_{position}" for position in range(len(head.header))]
    original_names = column_names.original_names(head.header, path)
    charset = re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(encoding).name)
    splits = False
    if charset == "utf-8":
        misfit, splits = _survey(spark, files)
        if misfit:
            raise csv_header.wrong_encoding(unquote(misfit), encoding)
    reader = spark.read.options(
        sep=head.delimiter,
        escape=head.escape,
        lineSep=head.line_end,
        encoding=charset,
        multiLine=not splits,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        maxCharsPerColumn=MAX_FIELD_LENGTH,
        columnNameOfCorruptRecord=BROKEN,
        # A parser that skips columns does not notice a row with too few or too many.
        columnPruning=False,
        **({"basePath": files[0].root} if files[0].partition_keys else {}),
    )
    schema = StructType([StructField(name, StringType()) for name in (*cells, BROKEN)])
    lines = reader.csv([literal(file.path) for file in files], schema)
    keys = [
        name for name in lines.columns[len(schema) :] if not column_names.find(name, original_names)
    ]
    original_names = column_names.original_names([*head.header, *keys], path)
    line = F.expr(f"concat_ws(char(31), {', '.join(cells)})")
    broken = _holds_other_rows(line, head) | F.col(BROKEN).isNotNull()
    if not _UNREADABLE.encode(charset, "ignore"):  # So it cannot be part of the text.
        stop = F.raise_error(F.concat(F.lit("Misfit bytes <"), FILE, F.lit(f"> <{encoding}> here")))
        broken = F.when(line.contains(_UNREADABLE), stop).otherwise(broken)
    marks = {BROKEN: broken, SKIPPED: _is_filler(line, head)}
    rows = (
        lines.select("*", file_path(lines).alias(FILE))
        .where(~_is_heading(cells, head))
        .withColumns(marks)
    )
    rows = rows.selectExpr(*cells, *map(quoted, keys), BROKEN, SKIPPED, FILE)
    return Scan(rows.toDF(*original_names, BROKEN, SKIPPED, FILE), path, original_names)


def _survey(spark: SparkSession, files: Sequence[File]) -> tuple[str | None, bool]:
    """A file with bytes that are not UTF-8, and whether to share each file among tasks.

    Only the raw lines can tell such bytes from a U+FFFD that is part of the text. A large file
    can be shared once it is known that no quote spans two lines.
    """
    large = any(f.size > _WORTH_SPLITTING_BYTES and not folders.is_packed(f) for f in files)
    unseen = [
        f for f in files if large or f.size >= csv_header.HEAD_BYTES[0] or folders.is_packed(f)
    ]
    if not unseen:
        return None, False
    lines = spark.read.text([literal(file.path) for file in unseen], recursiveFileLookup=True)
    line = F.col("value")
    misfits = F.encode(line, "utf-8") != line.cast("binary")
    quotes = F.octet_length(line) - F.octet_length(F.replace(line, F.lit('"')))
    found = (
        F.min(F.when(misfits, F.col(FILE))),
        F.bool_and(quotes % 2 == 0) if large else F.lit(False),
    )
    misfit, splits = lines.select(line, file_path(lines).alias(FILE)).agg(*found).collect()[0]
    return misfit, bool(splits)


def _is_heading(cells: Sequence[str], head: CsvHeader) -> Column:
    """Tasks see no line numbers, so the header and its titles are known by their content."""
    noise = f'\ufeff" \t\r\n\\{head.delimiter}'
    compared = cells[:_CELLS_COMPARED]
    headings = {
        "".join(record[: len(compared)]).translate(dict.fromkeys(map(ord, noise)))
        for record in (head.header, *head.titles)
    }
    return F.translate(F.concat_ws("", *compared), noise, "").isin(sorted(headings - {""}))


def _holds_other_rows(line: Column, head: CsvHeader) -> Column:
    """A quote that is never closed takes the next lines into one field, where they would be lost.

    One or two lines make a reject. More would slip under the reject limit, so they stop the job.
    """
    unspaced = F.lit(rf"\x{{{ord(head.delimiter):x}}}(?![ \r\n])")
    cells = F.filter(F.split(line, "\x1f"), lambda cell: cell.contains("\n"))
    delimiters = F.array_max(F.transform(cells, lambda cell: F.regexp_count(cell, unspaced)))
    rows = delimiters / max(len(head.header) - 1, _FEWEST_DELIMITERS)
    flat = F.translate(line, "\x1f\r\n", f"{head.delimiter}  ")
    # The message is stored, and a long number may be a card's.
    start = F.substring(F.regexp_replace(flat, r"\d(?:[ -]?\d){8,}", "***"), 1, 80)
    stop = F.raise_error(F.concat(F.lit("Unclosed quote <"), start, F.lit("> here")))
    return F.when(line.contains("\n"), F.when(rows >= 3, stop).otherwise(rows >= 1)).otherwise(
        False
    )


def _is_filler(line: Column, head: CsvHeader) -> Column:
    """Blank lines, rules, remarks between the rows, and totals."""
    filler = f"{_BLANK}|{_REMARK}" if len(head.header) > 2 else _BLANK
    if not head.starts_with_words:
        return line.rlike(f"^(?:{filler}|{_TOTAL})")
    has_gaps = F.size(F.split(line, "\x1f")) < len(head.header)
    return line.rlike(f"^(?:{filler})") | (line.rlike(f"^{_TOTAL}{_THEN_NUMBERS}") & has_gaps)
