"""A table as it is stored, under cleaned names, before any value has been interpreted."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from fraud_spark.data import headers
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.names import ID

SKIPPED = "_skipped"
"""True for a blank line, a remark or a total."""

BROKEN = "_broken"
"""True for a line with more or fewer fields than its header."""

_DAMAGE = {
    r"Unclosed quote <(.*)> here": r"a quote is never closed, so the rows after it are read as one "
    r"field. Close or remove it in the line that starts: \1",
    r"Length of parsed input \(\d+\) exceeds": "a field is longer than the limit of 1,000,000 "
    "characters. Look for a quote that is never closed",
    r"ArrayIndexOutOfBounds[\s\S]*univocity": "a line has far more fields than the header",
    r"Could not read footer for file: (\S+)\. ": r"\1 is not Parquet, or is cut short. Copy it "
    "again, or move it out of the folder",
    r"not a Parquet file|CANNOT_READ_FILE_FOOTER|Could not read footer": "a file is not Parquet, "
    "or is cut short. Copy it again, or move it out of the folder",
    r"could not verify (dictionary )?page integrity": "a Parquet file is damaged, as its checksums "
    "show. Copy it again",
    # The message prints the two schemas that clash.
    r"Initial schema:\n.*?(?:<|, )(`?)([^`,:<]+)\1: (\w+)\b.*\n.*\n"
    r".*?(?:<|, )\1\2\1: (?!\3\b)(\w+)": r'its files give "\2" the types \3 and \4. Rewrite them '
    "with one schema",
    r"CANNOT_MERGE_\w+|Parquet column cannot be converted": "its files give one column different "
    "types. Rewrite them with one schema",
    r"EOFException|ZipException|not a gzip file|incorrect (header|data) check": "a compressed "
    "file is damaged or cut short. Copy it again",
    r"Illegal Parquet type|PARQUET_TYPE_\w+": "it has a type that Spark cannot read, such as a "
    "time of day. Save that column as text",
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
    """The columns of `spelt`, with SKIPPED and BROKEN."""
    name: str
    spelt: dict[str, str]
    version: str | None = None
    delimiter: str | None = None
    """Set for CSV only."""
    patchy: list[str] = field(default_factory=list)
    """Columns that some of the files lack."""
    passed_over: list[str] = field(default_factory=list)
    """Files in a folder of CSV files that are not CSV by their name."""
    size: int = 0
    """Bytes of CSV."""
    ingested: bool = False
    """Whether this is a `clean` table, which holds derived columns and a label of 0 or 1."""

    @classmethod
    def of(cls, frame: DataFrame, name: str, version: str | None = None) -> "Scan":
        ingested = frame.columns[-1:] == [ID] and bool(re.search(r"(^|[/.])clean/*$", name))
        if ingested and "id" in frame.columns:  # Cleaned, the two would have one name.
            frame = frame.drop(ID)
        spelt = headers.spellings(frame.columns, name)
        marks = {SKIPPED: F.lit(False), BROKEN: F.lit(False)}
        return cls(frame.toDF(*spelt).withColumns(marks), name, spelt, version, ingested=ingested)

    @cached_property
    def types(self) -> dict[str, DataType]:
        return {column.name: column.dataType for column in self.frame.schema}

    @property
    def records(self) -> DataFrame:
        """The lines that are rows of the table."""
        return self.frame.where(~F.col(SKIPPED) & ~F.col(BROKEN))

    def where(self, condition: Column | None) -> "Scan":
        return self if condition is None else replace(self, frame=self.frame.where(condition))

    def matched(self, wanted: Collection[str], aliases: Mapping[str, str]) -> "Scan":
        """Under the wanted names, where a column has another spelling or an alias of one."""
        new = headers.renamings(self.spelt, {*wanted, *aliases})
        present = {new.get(name, name) for name in self.spelt}
        for name in self.spelt:
            if (alias := aliases.get(new.get(name, name))) and alias not in present:
                new[name] = alias
        if not new:
            return self
        return replace(
            self,
            frame=self.frame.toDF(*(new.get(name, name) for name in self.frame.columns)),
            spelt={new.get(name, name): spelling for name, spelling in self.spelt.items()},
            patchy=[new.get(name, name) for name in self.patchy],
        )

    def without(self, names: Collection[str]) -> "Scan":
        spelt = {name: spelling for name, spelling in self.spelt.items() if name not in names}
        return replace(self, frame=self.frame.drop(*names), spelt=spelt)

    def with_empty(self, name: str) -> "Scan":
        frame = self.frame.withColumn(name, F.lit(None).cast("string"))
        return replace(self, frame=frame, spelt=self.spelt | {name: name})

    def lacks(self, setting: str, name: str) -> BadInput:
        """The error for a setting that names a column which is not there."""
        spelt = list(self.spelt.values())
        listed = ", ".join(f"{name:.40}" for name in spelt[:12]) + (", ..." * (len(spelt) > 12))
        hint = did_you_mean(name, spelt) or f" It has: {listed}."
        if self.delimiter and len(spelt) == 1:
            hint = f' Its header reads as the one column "{spelt[0]:.80}": set `delimiter`.'
        return BadInput(f'{setting} is "{name}", but {self.name} has no such column.{hint}')


@contextmanager
def switched_off(spark: SparkSession, setting: str) -> Iterator[None]:
    before = str(spark.conf.get(setting))
    spark.conf.set(setting, "false")
    try:
        yield
    finally:
        spark.conf.set(setting, before)


@contextmanager
def reading(table: str) -> Iterator[None]:
    """Turn the failures that mean a damaged file into a message."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        trace = str(error)
        for sign, problem in _DAMAGE.items():
            if found := re.search(sign, trace):
                raise BadInput(f"{table} cannot be read: {found.expand(problem)}.") from None
        raise
