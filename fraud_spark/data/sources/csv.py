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
from fraud_spark.data.sources.scan import BROKEN, FILE, SKIPPED, Scan, align_names, union_scans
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
    groups = _group_by_header(spark, files, path, source)
    parts = [_read_group(spark, path, groups[header], header, source.encoding) for header in groups]
    return replace(
        union_scans(align_names(parts), path),
        delimiter=next(iter(groups)).delimiter,
        size=sum(file.size for file in files),
    )


def _group_by_header(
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
        if header := csv_header.read_header(text, name, *dialects[first_line]):
            groups[header].append(file)
    if not groups:
        raise BadInput(f"{path} is empty: it has no header and no rows.")
    return _merge_titles(groups)


def _merge_titles(groups: dict[CsvHeader, list[File]]) -> dict[CsvHeader, list[File]]:
    """One scan for files that differ only in their titles, as dated reports do."""
    alike: dict[tuple[object, ...], list[CsvHeader]] = defaultdict(list)
    for header in groups:
        alike[header.delimiter, header.escape, header.line_end, header.names].append(header)
    return {
        replace(
            headers[0],
            titles=tuple(title for header in headers for title in header.titles),
            starts_with_words=any(header.starts_with_words for header in headers),
        ): [file for header in headers for file in groups[header]]
        for headers in alike.values()
    }


def _read_group(
    spark: SparkSession, path: str, files: Sequence[File], header: CsvHeader, encoding: str
) -> Scan:
    cells = [f"_{position}" for position in range(len(header.names))]
    original_names = column_names.original_names(header.names, path)
    charset = re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(encoding).name)
    splits = False
    if charset == "utf-8":
        undecodable, splits = _inspect_lines(spark, files)
        if undecodable:
            raise csv_header.wrong_encoding(unquote(undecodable), encoding)
    reader = spark.read.options(
        sep=header.delimiter,
        escape=header.escape,
        lineSep=header.line_end,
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
    folder_columns = lines.columns[len(schema) :]
    keys = [name for name in folder_columns if not column_names.find(name, original_names)]
    original_names = column_names.original_names([*header.names, *keys], path)
    line = F.expr(f"concat_ws(char(31), {', '.join(cells)})")
    broken = _holds_other_rows(line, header) | F.col(BROKEN).isNotNull()
    if not _UNREADABLE.encode(charset, "ignore"):  # So it cannot be part of the text.
        stop = F.raise_error(F.concat(F.lit("Misfit bytes <"), FILE, F.lit(f"> <{encoding}> here")))
        broken = F.when(line.contains(_UNREADABLE), stop).otherwise(broken)
    markers = {BROKEN: broken, SKIPPED: _is_filler(line, header)}
    rows = lines.select("*", file_path(lines).alias(FILE))
    rows = rows.where(~_is_heading(cells, header)).withColumns(markers)
    rows = rows.selectExpr(*cells, *map(quoted, keys), BROKEN, SKIPPED, FILE)
    return Scan(rows.toDF(*original_names, BROKEN, SKIPPED, FILE), path, original_names)


def _inspect_lines(spark: SparkSession, files: Sequence[File]) -> tuple[str | None, bool]:
    """A file with bytes that are not UTF-8, and whether to share each file among tasks.

    Only the raw lines can tell such bytes from a U+FFFD that is part of the text. A large file
    can be shared once it is known that no quote spans two lines.
    """
    large = any(f.size > _WORTH_SPLITTING_BYTES and not folders.is_compressed(f) for f in files)
    unseen = [
        f for f in files if large or f.size >= csv_header.HEAD_BYTES[0] or folders.is_compressed(f)
    ]
    if not unseen:
        return None, False
    lines = spark.read.text([literal(file.path) for file in unseen], recursiveFileLookup=True)
    line = F.col("value")
    is_invalid = F.encode(line, "utf-8") != line.cast("binary")
    quotes = F.octet_length(line) - F.octet_length(F.replace(line, F.lit('"')))
    aggregates = (
        F.min(F.when(is_invalid, F.col(FILE))),
        F.bool_and(quotes % 2 == 0) if large else F.lit(False),
    )
    undecodable, splits = (
        lines.select(line, file_path(lines).alias(FILE)).agg(*aggregates).collect()[0]
    )
    return undecodable, bool(splits)


def _is_heading(cells: Sequence[str], header: CsvHeader) -> Column:
    """Tasks see no line numbers, so the header and its titles are known by their content."""
    noise = f'\ufeff" \t\r\n\\{header.delimiter}'
    compared = cells[:_CELLS_COMPARED]
    headings = {
        "".join(record[: len(compared)]).translate(dict.fromkeys(map(ord, noise)))
        for record in (header.names, *header.titles)
    }
    return F.translate(F.concat_ws("", *compared), noise, "").isin(sorted(headings - {""}))


def _holds_other_rows(line: Column, header: CsvHeader) -> Column:
    """A quote that is never closed takes the next lines into one field, where they would be lost.

    One or two lines make a reject. More would slip under the reject limit, so they stop the job.
    """
    unspaced = F.lit(rf"\x{{{ord(header.delimiter):x}}}(?![ \r\n])")
    cells = F.filter(F.split(line, "\x1f"), lambda cell: cell.contains("\n"))
    delimiters = F.array_max(F.transform(cells, lambda cell: F.regexp_count(cell, unspaced)))
    rows = delimiters / max(len(header.names) - 1, _FEWEST_DELIMITERS)
    flat = F.translate(line, "\x1f\r\n", f"{header.delimiter}  ")
    # The message is stored, and a long number may be a card's.
    start = F.substring(F.regexp_replace(flat, r"\d(?:[ -]?\d){8,}", "***"), 1, 80)
    stop = F.raise_error(F.concat(F.lit("Unclosed quote <"), start, F.lit("> here")))
    holds_rows = F.when(rows >= 3, stop).otherwise(rows >= 1)
    return F.when(line.contains("\n"), holds_rows).otherwise(False)


def _is_filler(line: Column, header: CsvHeader) -> Column:
    """Blank lines, rules, remarks between the rows, and totals."""
    filler = f"{_BLANK}|{_REMARK}" if len(header.names) > 2 else _BLANK
    if not header.starts_with_words:
        return line.rlike(f"^(?:{filler}|{_TOTAL})")
    has_empty_cells = F.size(F.split(line, "\x1f")) < len(header.names)
    return line.rlike(f"^(?:{filler})") | (
        line.rlike(f"^{_TOTAL}{_THEN_NUMBERS}") & has_empty_cells
    )
