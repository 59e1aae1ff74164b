"""A table as it is stored, under cleaned names, before any value has been interpreted."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructType

from fraud_spark.config import column_names
from fraud_spark.config.input import MissingValues
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import ID
from fraud_spark.runtime.frames import SPARK_FAILURES

SKIPPED = "_skipped"
"""True for a blank line, a remark or a total."""

BROKEN = "_broken"
"""True for a line with more or fewer fields than its header."""
BROKEN_REASON = "the line has more or fewer fields than the header"

FILE = "_file"
"""The row's file. Only where some files lack a column."""

_GROUP = "_group"
"""The number of the row's group of files with the same columns, beside FILE."""

NOT_PLAIN = "not a plain value"
_IS_TEXT = "fraud_spark.is_text"
_ORIGINAL_NAME = "original_name"
"""A key of a column's metadata."""

_READ_ERRORS = {
    r"Misfit bytes <(.*)> <(.*)> here": r"\1 is not \2 text throughout. Set `input.encoding` to "
    "the one it was saved in, such as cp1252",
    r"Digits lost <(.*)> here": r'"\1" holds floats in some files, and in others whole numbers '
    "that are too long for a float. Rewrite them with one type",
    r"Conflicting (directory structures|partition column)|Wrong basePath": "its key=value folders "
    "are not all under one folder. Name that of one table",
    r"Unclosed quote <(.*)> here": r"a quote is never closed, so the rows after it are read as one "
    r"field. Close or remove it in the line that starts: \1",
    r"Length of parsed input \(\d+\) exceeds": "a field is longer than the limit of 1,000,000 "
    "characters. Look for a quote that is never closed",
    r"ArrayIndexOutOfBounds[\s\S]*univocity": "a line has far more fields than the header",
    r"Exception: (\w+:/.+?) is not a Parquet file": r"\1 is not Parquet, or is "
    "cut short. Copy it again, or move it out of the folder",
    r"not a Parquet file|CANNOT_READ_FILE_FOOTER|Could not read footer": "a file is not Parquet, "
    "or is cut short. Copy it again, or move it out of the folder",
    r"could not verify (dictionary )?page integrity": "a Parquet file is damaged, as its checksums "
    "show. Copy it again",
    r"CANNOT_MERGE_\w+|Parquet column cannot be converted": "its files give one column different "
    "types. Rewrite them with one schema",
    r"EOFException|ZipException|not a gzip file|incorrect (header|data) check": "a compressed "
    "file is damaged or cut short. Copy it again",
    r"Illegal Parquet type|PARQUET_TYPE_\w+": "it has a type that Spark cannot read, such as an "
    "interval. Save that column as a number or as text",
    r"(Illegal|Unknown|Too many) pattern (character|letter)|DATETIME_PATTERN_RECOGNITION|"
    r"Pattern (ends|includes|invalid)": "`date_format` is not one of Spark's datetime patterns",
    r"Unsupported(Encoding|Charset)Exception": "Java does not know its `encoding`",
    r"Permission denied|AccessControlException|AccessDenied": "permission is denied",
    r"No FileSystem for scheme|ClassNotFoundException: Class \S+FileSystem": "Spark has no "
    "connector for that file system. Add its jar with --packages",
}


@dataclass(frozen=True)
class Scan:
    frame: DataFrame
    """The columns of `original_names`, and the `markers`."""
    name: str
    original_names: dict[str, str]
    version: str | None = None
    delimiter: str | None = None
    """Set for CSV only."""
    partial_columns: dict[str, list[int]] = field(default_factory=dict)
    """Columns that some of the files lack, each with the groups of those files."""
    ignored_files: list[str] = field(default_factory=list)
    """Files under the path that their names show to be copies, or not of the table."""
    size: int = 0
    """Bytes of CSV."""
    ingested: bool = False
    """Whether this is a `clean` table, which holds derived columns and a label of 0 or 1."""

    @classmethod
    def of(cls, frame: DataFrame, name: str, version: str | None = None) -> "Scan":
        ingested = frame.columns[-1:] == [ID] and bool(re.search(r"(^|[/.])clean/*$", name))
        if ingested and "id" in frame.columns:  # Cleaned, the two would have one name.
            frame = frame.drop(ID)
        if ingested:  # As would a side table's `merchant__lat` and the input's `merchant_lat`.
            taken = (
                n for n in frame.columns if "__" in n and n.replace("__", "_") in frame.columns
            )
            frame = frame.drop(*taken)
        original_names = column_names.original_names(frame.columns, name)
        if ingested:
            for clean, column in zip(list(original_names), frame.schema, strict=True):
                original_names[clean] = column.metadata.get(_ORIGINAL_NAME, original_names[clean])
        frame = frame.toDF(*original_names).withColumns(cls.all_rows())
        scan = cls(frame, name, original_names, version, ingested=ingested)
        return scan if ingested else scan.with_fields()

    @staticmethod
    def all_rows() -> dict[str, Column]:
        """The markers of a format that has nothing but rows."""
        return {SKIPPED: F.lit(False), BROKEN: F.lit(False)}

    @property
    def markers(self) -> list[str]:
        """The frame's columns that are not the table's."""
        return [SKIPPED, BROKEN, *((FILE, _GROUP) if self.partial_columns else ())]

    @cached_property
    def types(self) -> dict[str, DataType]:
        return {column.name: column.dataType for column in self.frame.schema}

    @cached_property
    def texts(self) -> set[str]:
        """The columns that `ingest` has marked as no plain values."""
        return {column.name for column in self.frame.schema if column.metadata.get(_IS_TEXT)}

    @property
    def records(self) -> DataFrame:
        """The lines that are rows of the table."""
        return self.frame.where(~F.col(SKIPPED) & ~F.col(BROKEN))

    def where(self, condition: Column | None) -> "Scan":
        return self if condition is None else replace(self, frame=self.frame.where(condition))

    def find(self, name: str | None) -> str | None:
        """The cleaned name of the column that a user's spelling stands for."""
        return column_names.find(name, self.original_names)

    def is_struct(self, name: str) -> bool:
        return isinstance(self.types.get(name), StructType)

    def fields_of(self, struct: str) -> list[str]:
        """By a user's spelling. The table may hold the fields alone, under names with dots."""
        if (column := self.find(struct)) and not self.is_struct(column):
            return []
        wanted = [column or column_names.normalize(struct)]
        return [
            name
            for name, path in self.original_names.items()
            if any(
                column_names.find(path[: dot.start()], wanted) for dot in re.finditer(r"\.", path)
            )
        ]

    def missing_values(self, missing: MissingValues) -> dict[str, list[str]]:
        """For each column, the values that the user says mean missing in it."""
        everywhere = [entry for entry in missing if isinstance(entry, str)]
        by_column = dict.fromkeys(self.original_names, everywhere)
        for entry in missing:
            for given, values in entry.items() if isinstance(entry, dict) else ():
                if name := self.find(given):
                    by_column[name] = [*by_column[name], *values]
        return by_column

    def check_missing(self, missing: MissingValues) -> None:
        for entry in missing:
            for name in entry if isinstance(entry, dict) else ():
                self.require("A column of `missing`", name)

    def require(self, setting: str, name: str, computed: Collection[str] = ()) -> str:
        """As `find`, also among the `computed` columns, for a setting that must name one."""
        if match := column_names.find(name, {n: n for n in computed} | self.original_names):
            return match
        header = list(self.original_names.values())
        listed = ", ".join(f"{column:.40}" for column in header[:12]) + ", ..." * (len(header) > 12)
        hint = did_you_mean(name, [*computed, *header]) or f" It has: {listed}."
        if self.delimiter and len(header) == 1:
            hint = f' Its header reads as the one column "{header[0]:.80}": set `delimiter`.'
        raise BadInput(f'{setting} is "{name}", but {self.name} has no such column.{hint}')

    def file_lacking(
        self, names: Collection[str], rows: DataFrame | None = None
    ) -> tuple[str, str] | None:
        """A file that has rows here and lacks one of these columns, and that column's name.

        `rows` narrows further than `where` can: some of the frame's rows, with their `markers`.
        """
        present = [name for name in names if name in self.original_names]
        lacked = {group: name for name in present for group in self.partial_columns.get(name, ())}
        if not lacked:
            return None
        rows = (self.frame if rows is None else rows).where(~F.col(SKIPPED) & ~F.col(BROKEN))
        with reading(self.name):
            row = rows.where(F.col(_GROUP).isin(*lacked)).select(FILE, _GROUP).first()
        return (unquote(row[FILE]), self.original_names[lacked[row[_GROUP]]]) if row else None

    def matched(self, wanted: Collection[str], aliases: Mapping[str, str]) -> "Scan":
        """Under the wanted names, where a column has another spelling or an alias of one."""
        new = column_names.renamings(self.original_names, {*wanted, *aliases})
        present = {new.get(name, name) for name in self.original_names}
        for name in self.original_names:
            if (alias := aliases.get(new.get(name, name))) and alias not in present:
                new[name] = alias
        return self.renamed(new)

    def named_as(self, known: Mapping[str, str]) -> "Scan":
        """With the numbers that these columns have, where several share a cleaned name."""
        return self.renamed(column_names.renamings_by_original(self.original_names, known))

    def making_way_for(self, derived: Iterable[str]) -> "Scan":
        """A derived column may be named as a struct, which it replaces, or as a struct's field."""
        names = {column_names.normalize(name) for name in derived}
        structs = {name for name in names if self.is_struct(name)}
        fields = [name for name in names - structs if "." in self.original_names.get(name, "")]
        taken = {*names, *self.original_names}
        return self.drop(structs).renamed({n: column_names.numbered(n, taken) for n in fields})

    def with_fields(self) -> "Scan":
        """Each field of a struct as a column too, whose original name is its path."""
        names, columns = dict(self.original_names), []

        def add_fields(value: str, path: str, stored: DataType) -> None:
            for child in stored.fields if isinstance(stored, StructType) else ():
                inner, inner_path = f"{value}.{quoted(child.name)}", f"{path}.{child.name.strip()}"
                name = column_names.numbered(column_names.normalize(inner_path) or "unnamed", names)
                names[name] = inner_path
                columns.append(f"{inner} AS {quoted(name)}")
                add_fields(inner, inner_path, child.dataType)

        for name, original in self.original_names.items():
            add_fields(quoted(name), original, self.types[name])
        if not columns:
            return self
        column_names.check_width(len(names), self.name)
        return replace(self, frame=self.frame.selectExpr("*", *columns), original_names=names)

    def renamed(self, new: Mapping[str, str]) -> "Scan":
        if not new:
            return self
        return replace(
            self,
            frame=self.frame.toDF(*(new.get(name, name) for name in self.frame.columns)),
            original_names={new.get(n, n): original for n, original in self.original_names.items()},
            partial_columns={
                new.get(name, name): groups for name, groups in self.partial_columns.items()
            },
        )

    def drop(self, names: Collection[str]) -> "Scan":
        kept = {n: original for n, original in self.original_names.items() if n not in names}
        if len(kept) == len(self.original_names):
            return self
        return replace(self, frame=self.frame.drop(*names), original_names=kept)

    def with_empty(self, name: str) -> "Scan":
        frame = self.frame.withColumn(name, F.lit(None).cast("string"))
        return replace(self, frame=frame, original_names=self.original_names | {name: name})


def with_metadata(rows: DataFrame, schema: InputSchema) -> DataFrame:
    """For a `clean` table: the spellings that its cleaned names cannot stand for, and the columns
    that were no plain values, whose text would pass for a category."""
    columns = []
    for name in rows.columns:
        original, metadata = schema.original_name(name), dict[str, object]()
        if "." in original or column_names.was_numbered(name, original):
            metadata[_ORIGINAL_NAME] = original
        if schema.left_out.get(name) == NOT_PLAIN:
            metadata[_IS_TEXT] = True
        columns.append(F.col(name).alias(name, metadata=metadata) if metadata else F.col(name))
    return rows.select(columns)


def align_names(parts: Sequence[Scan]) -> list[Scan]:
    """Names such as `deviceRisk` and `device_risk` are one column, unless a file has both."""
    known: dict[str, str] = {}
    renamed = []
    for part in parts:
        part = part.named_as(known)
        renamed.append(part.renamed(column_names.renamings(part.original_names, known)))
        known |= renamed[-1].original_names
    return renamed


def union_scans(parts: Sequence[Scan], table: str) -> Scan:
    """Groups of files as one table. Each has FILE, and their names are aligned."""
    original_names: dict[str, str] = {}
    for part in parts:
        for name, original in part.original_names.items():
            original_names.setdefault(name, original)
    partial_columns = {
        name: groups
        for name in original_names
        if (groups := [n for n, part in enumerate(parts) if name not in part.original_names])
    }
    frames = [
        part.frame.withColumn(_GROUP, F.lit(n)) if partial_columns else part.frame.drop(FILE)
        for n, part in enumerate(parts)
    ]
    frame = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
    return Scan(frame, table, original_names, partial_columns=partial_columns)


@contextmanager
def reading(table: str) -> Iterator[None]:
    """Turn the failures that mean a damaged file into a message."""
    try:
        yield
    except SPARK_FAILURES as error:
        trace = str(error)
        for pattern, problem in _READ_ERRORS.items():
            if match := re.search(pattern, trace):
                raise BadInput(f"{table} cannot be read: {match.expand(problem)}.") from None
        raise
