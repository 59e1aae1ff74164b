"""Reads CSV files on the executors, as text, and marks the lines that are not rows."""

import codecs
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from fraud_spark.config.table import Source
from fraud_spark.data import csv_head, headers
from fraud_spark.data.csv_head import Head
from fraud_spark.data.files import File, Files, literal
from fraud_spark.data.scan import BROKEN, SKIPPED, Scan
from fraud_spark.errors import BadInput

MAX_FIELD_LENGTH = 1_000_000
_WORTH_SPLITTING_BYTES = 32 * 2**20
_PACKED = re.compile(r"\.(gz|bz2|zst|lz4|snappy|deflate)$")
_CSV_NAME = re.compile(r"\.(csv|tsv)(\.\w+)?$", re.IGNORECASE)
_CELLS_COMPARED = 8
_FEWEST_DELIMITERS = 5

# These match from the start of a line whose filled cells are joined by \x1f.
_BLANK = r"(?:NA\b|[^\p{L}\p{N}])*+$"
_REMARK = r"(?=[^\x1f]*\p{L} )[^\x1f]*+$"
_TOTAL = r"(?i:((grand|sub)[ -]?)?(totals?|totaal|totale|sum|summe|gesamt(summe)?)\b(?![-_]))"
_THEN_NUMBERS = r"[^\x1f]*+(?!.*\d[-/:]\d)\P{L}*+$"


def read_csv(spark: SparkSession, path: str, source: Source) -> Scan:
    """Files are matched by their headers, so each may order its columns in its own way."""
    system = Files(spark)
    found = list(system.under(path))
    named = [file for file in found if _CSV_NAME.search(file.name)]
    others = [file.name for file in found if named and not _CSV_NAME.search(file.name)]
    groups = _by_head(system, named or found, path, source)
    spelt: dict[str, str] = {}
    frames = []
    for head, files in groups.items():
        frame, own = _read_alike(spark, path, files, head, source.encoding)
        known = headers.renamings(own, spelt)
        frames.append(frame.toDF(*(known.get(name, name) for name in frame.columns)))
        spelt |= {name: own[name] for name in own if known.get(name, name) not in spelt}
    everywhere = set.intersection(*(set(frame.columns) for frame in frames))
    return Scan(
        reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames),
        path,
        spelt,
        delimiter=next(iter(groups)).delimiter,
        patchy=[name for name in spelt if name not in everywhere],
        passed_over=others,
        size=sum(file.size for file in named or found),
    )


def _by_head(system: Files, files: list[File], path: str, source: Source) -> dict[Head, list[File]]:
    dialects: dict[str, tuple[str, str]] = {}
    groups: dict[Head, list[File]] = defaultdict(list)
    for file in files:
        name = path if len(files) == 1 else file.path
        text = csv_head.first_lines(system, file, name, source.encoding)
        first_line = text.partition("\n")[0]
        if first_line not in dialects or '\\"' in text:
            dialects[first_line] = csv_head.dialect(text, source)
        if head := csv_head.read_head(text, name, *dialects[first_line]):
            groups[head].append(file)
    if not groups:
        raise BadInput(f"{path} is empty: it has no header and no rows.")
    return _merged(groups)


def _merged(groups: dict[Head, list[File]]) -> dict[Head, list[File]]:
    """One scan for files that differ only in their titles, as dated reports do."""
    alike: dict[tuple[object, ...], list[Head]] = defaultdict(list)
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
    spark: SparkSession, path: str, files: Sequence[File], head: Head, encoding: str
) -> tuple[DataFrame, dict[str, str]]:
    cells = [f"_{position}" for position in range(len(head.header))]
    spelt = headers.spellings(head.header, path)
    charset = re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(encoding).name)
    reader = spark.read.options(
        sep=head.delimiter,
        escape=head.escape,
        lineSep=head.line_end,
        encoding=charset,
        multiLine=not (charset == "utf-8" and _splits_at_line_ends(spark, files)),
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        maxCharsPerColumn=MAX_FIELD_LENGTH,
        columnNameOfCorruptRecord=BROKEN,
        # A parser that skips columns does not notice a row with too few or too many.
        columnPruning=False,
        **({"basePath": path} if files[0].partitioned else {}),
    )
    schema = StructType([StructField(name, StringType()) for name in (*cells, BROKEN)])
    lines = reader.csv([literal(file.path) for file in files], schema)
    folders = [name for name in lines.columns[len(schema) :] if not headers.find(name, spelt)]
    spelt = headers.spellings([*head.header, *folders], path)
    line = F.expr(f"concat_ws(char(31), {', '.join(cells)})")
    broken = _holds_other_rows(line, head) | F.col(BROKEN).isNotNull()
    marks = {BROKEN: broken, SKIPPED: _is_filler(line, head)}
    rows = lines.where(~_is_heading(cells, head)).withColumns(marks)
    rows = rows.drop(*(set(lines.columns[len(schema) :]) - set(folders)))
    own = list(spelt)
    return rows.toDF(*own[: len(cells)], BROKEN, *own[len(cells) :], SKIPPED), spelt


def _splits_at_line_ends(spark: SparkSession, files: Sequence[File]) -> bool:
    """A large file can be shared among tasks once it is known that no quote spans two lines."""
    if not any(f.size > _WORTH_SPLITTING_BYTES and not _PACKED.search(f.name) for f in files):
        return False
    lines = spark.read.text([literal(file.path) for file in files], recursiveFileLookup=True)
    quotes = F.octet_length("value") - F.octet_length(F.replace(F.col("value"), F.lit('"')))
    return lines.where(quotes % 2 == 1).isEmpty()


def _is_heading(cells: Sequence[str], head: Head) -> Column:
    """Tasks see no line numbers, so the header and its titles are known by their content."""
    noise = f'\ufeff" \t\r\n\\{head.delimiter}'
    compared = cells[:_CELLS_COMPARED]
    headings = {
        "".join(record[: len(compared)]).translate(dict.fromkeys(map(ord, noise)))
        for record in (head.header, *head.titles)
    }
    return F.translate(F.concat_ws("", *compared), noise, "").isin(sorted(headings - {""}))


def _holds_other_rows(line: Column, head: Head) -> Column:
    """A quote that is never closed takes the next lines into one field, where they would be lost.

    One or two lines make a reject. More would slip under the reject limit, so they stop the job.
    """
    unspaced = F.lit(rf"\x{{{ord(head.delimiter):x}}}(?![ \r\n])")
    cells = F.filter(F.split(line, "\x1f"), lambda cell: cell.contains("\n"))
    delimiters = F.array_max(F.transform(cells, lambda cell: F.regexp_count(cell, unspaced)))
    rows = delimiters / max(len(head.header) - 1, _FEWEST_DELIMITERS)
    start = F.substring(F.translate(line, "\x1f\r\n", f"{head.delimiter}  "), 1, 80)
    stop = F.raise_error(F.concat(F.lit("Unclosed quote <"), start, F.lit("> here")))
    return F.when(line.contains("\n"), F.when(rows >= 3, stop).otherwise(rows >= 1)).otherwise(
        False
    )


def _is_filler(line: Column, head: Head) -> Column:
    """Blank lines, rules, remarks between the rows, and totals."""
    filler = f"{_BLANK}|{_REMARK}" if len(head.header) > 2 else _BLANK
    if not head.starts_with_words:
        return line.rlike(f"^(?:{filler}|{_TOTAL})")
    has_gaps = F.size(F.split(line, "\x1f")) < len(head.header)
    return line.rlike(f"^(?:{filler})") | (line.rlike(f"^{_TOTAL}{_THEN_NUMBERS}") & has_gaps)
