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
        except OSError:  # Only Spark has the keys to an encrypted file.
            return None
        numbers = {f.name for f in schema if is_integer(f.type) or is_floating(f.type)}
        from_folders = {unquote(folder).partition("=")[0].lower() for folder in first.folders}
        spelt = {name: scan.spelt[name].lower() for name in names if scan.spelt[name] in numbers}
        own = {name: spelling for name, spelling in spelt.items() if spelling not in from_folders}
        return cls(own) if own else None

    def completed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Batches that have PLACE, with the numbers in single precision and NaN unless finite."""
        cursor = _Cursor(list(self.spelt.values()))
        for batch in batches:
            parts, done = [], 0
            while done < len(batch):
                parts.append(cursor.leading(batch.slice(done)))
                done += parts[-1].shape[1]
            numbers = np.concatenate(parts, axis=1)
            yield pa.record_batch([*batch.columns, *numbers], [*batch.schema.names, *self.spelt])


def with_place(rows: DataFrame) -> DataFrame:
    """For rows that were only filtered and projected since they were read."""
    return rows.selectExpr("*", *(f"{sql} AS {name}" for name, sql in PLACE.items()))


class _Cursor:
    """Holds one chunk at a time. Spark reads forward through a row group, and so does this."""

    def __init__(self, columns: list[str]) -> None:
        self._columns, self._file = columns, ""
        self._chunk = _Chunk(0, np.empty((0, 0)))
        self._rest: Iterator[_Chunk] = iter(())
        self._group_stop = 0

    def leading(self, rows: pa.RecordBatch) -> np.ndarray:
        """The numbers of the first row, and of those that follow it in the same chunk."""
        file, modified, position = (rows[name][0].as_py() for name in PLACE)
        if file != self._file or not self._chunk.start <= position < self._group_stop:
            self._file = file
            self._open_group(unquote(urlparse(file).path), modified, position)
        elif position >= self._chunk.stop:
            self._advance(position)
        chunk, positions = self._chunk, rows["_position"].to_numpy()
        inside = (chunk.start <= positions) & (positions < chunk.stop)
        inside &= pc.equal(rows["_file"], file).to_numpy(zero_copy_only=False)
        count = len(rows) if inside.all() else inside.argmin()
        return chunk.values.take(positions[:count] - chunk.start, axis=1)

    def _open_group(self, path: str, modified: int, position: int) -> None:
        source = pa.OSFile(path)
        if os.fstat(source.fileno()).st_mtime_ns // 10**6 != modified:
            raise OSError(f"{path} changed while it was being read. Run again.")
        file = pq.ParquetFile(
            source, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True
        )
        sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
        stops = np.cumsum(sizes)
        group = int(stops.searchsorted(position, "right"))
        self._group_stop = stops[group]
        self._rest = self._chunks(file, group, stops[group] - sizes[group])
        self._advance(position)

    def _advance(self, position: int) -> None:
        self._chunk = next(chunk for chunk in self._rest if position < chunk.stop)

    def _chunks(self, file: pq.ParquetFile, group: int, start: int) -> Iterator[_Chunk]:
        """As in Spark, a name matches in any case, and a column that a file lacks is empty."""
        stored = {name.lower(): name for name in file.schema_arrow.names}
        present = {n: stored[name] for n, name in enumerate(self._columns) if name in stored}
        size = _CHUNK_CELLS // len(self._columns)
        for batch in file.iter_batches(size, [group], list(present.values()), use_threads=False):
            values = np.full((len(self._columns), len(batch)), np.nan, np.float32)
            for n, name in present.items():
                single = batch[name].cast(pa.float32(), safe=False)
                values[n] = single.to_numpy(zero_copy_only=False)
            values[np.isinf(values)] = np.nan
            yield _Chunk(start, values)
            start += len(batch)
