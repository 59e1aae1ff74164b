"""Carries records through a shuffle in binary cells, which Spark moves far faster than rows."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

GROUP, STREAM, CELL = "_cell_group", "_cell_stream", "_cell"
"""The cells of a group meet in one task. A stream is one type of record."""
SCHEMA = f"{GROUP} int, {STREAM} int, {CELL} binary"
BUCKET_SHIFT = 40
_CELL_BYTES = 8192
"""Spark hands Python 10,000 cells at a time, whatever their size."""


def bucket_of(hashes: np.ndarray, buckets: int) -> np.ndarray:
    """`buckets` is a power of two. numpy sorts 16 bits by radix."""
    return ((hashes >> BUCKET_SHIFT) & (buckets - 1)).astype(np.uint16)


def pack(records: np.ndarray, bucket: np.ndarray, first_group: int, stream: int) -> pa.RecordBatch:
    """The records are in the order of their buckets."""
    starts = np.flatnonzero(np.r_[True, bucket[1:] != bucket[:-1]])[: len(bucket)]
    starts = np.union1d(starts, np.arange(0, len(bucket), max(1, _CELL_BYTES // records.itemsize)))
    offsets = (np.r_[starts, len(records)] * records.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(records.view(np.uint8))]
    groups = bucket[starts].astype(np.int32) + first_group
    cells = pa.Array.from_buffers(pa.binary(), len(starts), buffers)
    return pa.record_batch([groups, np.full_like(groups, stream), cells], [GROUP, STREAM, CELL])


def pack_by(
    records: np.ndarray, field: str, buckets: int, first_group: int, stream: int
) -> pa.RecordBatch:
    bucket = bucket_of(records[field], buckets)
    order = bucket.argsort(kind="stable")
    return pack(records.take(order), bucket.take(order), first_group, stream)


def unpack(page: pa.Table, stream: int, dtype: np.dtype) -> np.ndarray:
    cells = page[CELL].filter(pc.equal(page[STREAM], stream)).combine_chunks()
    if not len(cells):
        return np.empty(0, dtype)
    _, offsets, data = cells.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return np.frombuffer(data[start:end], dtype)


def by_pass(
    batches: Iterable[pa.RecordBatch], buckets: int
) -> Iterator[tuple[int, Iterator[pa.RecordBatch]]]:
    """From cells in order of group. Pass n has the groups from n * buckets on."""

    def pieces() -> Iterator[tuple[int, pa.RecordBatch]]:
        for batch in batches:
            numbers, starts = np.unique(batch[GROUP].to_numpy() // buckets, return_index=True)
            for number, (start, end) in zip(numbers, pairwise([*starts, len(batch)]), strict=True):
                yield int(number), batch.slice(start, end - start)

    for number, same in groupby(pieces(), lambda piece: piece[0]):
        yield number, (batch for _, batch in same)


def runs(
    batches: Iterable[pa.RecordBatch], size: int, divisible: Collection[int] = ()
) -> Iterator[Iterator[pa.Table]]:
    """From cells in order of group and stream to runs of whole groups, of about `size` bytes.

    A run is one page, unless a large group was cut before a cell of a `divisible` stream. Read
    each run to its end before asking for the next.
    """
    pages = _pages(batches, size, list(divisible))

    def run(page: pa.Table, goes_on: bool) -> Iterator[pa.Table]:
        yield page
        while goes_on:
            page, goes_on = next(pages)
            yield page

    for page, goes_on in pages:
        yield run(page, goes_on)


def _pages(
    batches: Iterable[pa.RecordBatch], size: int, divisible: list[int]
) -> Iterator[tuple[pa.Table, bool]]:
    pending: list[pa.RecordBatch] = []
    goes_on = False
    for batch in chain((each for each in batches if len(each)), [None]):
        if batch is not None:
            pending.append(batch)
        while pending:
            rows = pa.Table.from_batches(pending)
            group, stream = rows[GROUP].to_numpy(), rows[STREAM].fill_null(-1).to_numpy()
            # A row with no cell is one of the table's own.
            others = (rows.nbytes - rows[CELL].nbytes) // len(rows)
            sizes = pc.binary_length(rows[CELL]).fill_null(others).to_numpy()
            before = np.cumsum(sizes, dtype=np.int64)[:-1]
            ends_group = group[1:] != group[:-1]
            may_divide = np.isin(stream[1:], divisible) & (before >= 2 * size)
            cuts = np.flatnonzero(ends_group & (goes_on | (before >= size)) | may_divide)
            if not len(cuts) and batch is not None:
                break
            cut = cuts[0] + 1 if len(cuts) else len(rows)
            goes_on = bool(len(cuts) and not ends_group[cut - 1])
            pending = [*filter(len, rows.slice(cut).to_batches())]
            yield rows.slice(0, cut), goes_on
