"""Lets a Python task read numbers from local Parquet itself, at the rows that Spark hands it.

Spark takes columns apart into rows and puts them together again for Python, which costs more than
the model does. It still chooses the rows, and reads every column that needs any cleaning.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urlparse

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.types import is_floating, is_integer
from pyspark.sql import DataFrame

from fraud_spark.data.scan import Scan

PLACE = {
    "_file": "_metadata.file_path",
    "_modified": "unix_millis(_metadata.file_modification_time)",
    "_position": "_metadata.row_index",
}
"""The columns that say where a row is stored."""
_CHUNK_CELLS = 1_000_000
_UNREADABLE = (OSError, pa.ArrowException)


class LeftToSpark(Exception):
    """A file that Spark may well read, such as one with Hadoop's LZ4 or encrypted columns."""


@dataclass(frozen=True)
class _Chunk:
    start: int
    values: np.ndarray
    """By column and row."""

    @property
    def stop(self) -> int:
        return self.start + self.values.shape[1]


@dataclass(frozen=True)
class DirectNumbers:
    spelt: Mapping[str, str]
    """Each column's name in the files, in lower case."""

    @classmethod
    def among(cls, scan: Scan, names: Iterable[str]) -> "DirectNumbers | None":
        """Those of these stored columns that Spark would pass on just as they are in the files."""
        first = scan.parquet
        if not (first and first.path.startswith("file:")):
            return None
        if "_metadata" in map(str.lower, scan.spelt.values()):  # It would hide Spark's own.
            return None
        try:
            schema = pq.read_schema(first.path.removeprefix("file:"))
        except _UNREADABLE:
            return None
        numbers = {f.name for f in schema if is_integer(f.type) or is_floating(f.type)}
        from_folders = {unquote(folder).partition("=")[0].lower() for folder in first.folders}
        spelt = {name: scan.spelt[name].lower() for name in names if scan.spelt[name] in numbers}
        own = {name: spelling for name, spelling in spelt.items() if spelling not in from_folders}
        return cls(own) if own else None

    def completed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Batches that have PLACE, with the numbers in single precision and NaN unless finite."""
        file: _File | None = None
        for batch in batches:
            parts, done = [], 0
            while done < len(batch):
                uri, modified, _ = (batch[name][done].as_py() for name in PLACE)
                try:
                    if file is None or file.uri != uri:
                        file = _File(uri, modified, list(self.spelt.values()))
                    parts.append(file.leading(batch.slice(done)))
                except _UNREADABLE as error:
                    raise LeftToSpark(f"{uri}: {error}") from None
                done += parts[-1].shape[1]
            numbers = np.concatenate(parts, axis=1)
            yield pa.record_batch([*batch.columns, *numbers], [*batch.schema.names, *self.spelt])


def with_place(rows: DataFrame) -> DataFrame:
    """For rows that were only filtered and projected since they were read."""
    return rows.selectExpr("*", *(f"{sql} AS {name}" for name, sql in PLACE.items()))


class _File:
    """Holds one chunk at a time. Spark reads forward through a row group, and so does this."""

    def __init__(self, uri: str, modified: int, columns: list[str]) -> None:
        self.uri, path = uri, unquote(urlparse(uri).path)
        self._file = pq.ParquetFile(
            pa.OSFile(path), buffer_size=2**18, pre_buffer=False, page_checksum_verification=True
        )
        if os.stat(path).st_mtime_ns // 10**6 != modified:
            raise OSError("it has changed since Spark listed it")
        # As in Spark, a name matches in any case, and a column that a file lacks is empty.
        stored = {name.lower(): name for name in self._file.schema_arrow.names}
        self._columns = [stored.get(name) for name in columns]
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        self._starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self._group, self._chunk = -1, _Chunk(0, np.empty((0, 0)))
        self._rest: Iterator[_Chunk] = iter(())

    def leading(self, rows: pa.RecordBatch) -> np.ndarray:
        """The numbers of the first row, and of those that follow it in the same chunk."""
        positions = rows["_position"].to_numpy()
        chunk = self._holding(positions[0])
        inside = (chunk.start <= positions) & (positions < chunk.stop)
        inside &= pc.equal(rows["_file"], self.uri).to_numpy(zero_copy_only=False)
        count = len(rows) if inside.all() else inside.argmin()
        return chunk.values.take(positions[:count] - chunk.start, axis=1)

    def _holding(self, position: int) -> _Chunk:
        group = int(self._starts.searchsorted(position, "right")) - 1
        if group != self._group or position < self._chunk.start:
            self._group, self._rest = group, self._chunks(group)
            self._chunk = next(self._rest)
        while position >= self._chunk.stop:
            self._chunk = next(self._rest)
        return self._chunk

    def _chunks(self, group: int) -> Iterator[_Chunk]:
        start, width = self._starts[group], len(self._columns)
        present = list(filter(None, self._columns))
        for batch in self._file.iter_batches(
            _CHUNK_CELLS // width, [group], present, use_threads=False
        ):
            values = np.full((width, len(batch)), np.nan, np.float32)
            for column, name in zip(values, self._columns, strict=True):
                if name:
                    single = batch[name].cast(pa.float32(), safe=False)
                    column[:] = single.to_numpy(zero_copy_only=False)
            values[np.isinf(values)] = np.nan
            yield _Chunk(start, values)
            start += len(batch)
