"""Counts by score, packed so that Spark moves a thousand scores as one row.

Each task sorts its rows in runs of a million and cuts every run into blocks. The blocks of a run
share out the whole number line, each from its `floor` up to but excluding its `ceiling`, so any
range of scores meets every run, and learns from it how many rows rank higher.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa

from fraud_spark import names
from fraud_spark.evaluation.metrics.counts import Floats, ScoreCounts, count_by_score, tally

SCHEMA = (
    "key string, size int, sample double, floor double, ceiling double,"
    " above array<double>, total array<double>, layout string, packed binary"
)
UNUSABLE = "unusable"
"""The key under which rows are counted that break the contract."""

BLOCK_SCORES = 1024
_RUN_ROWS = 2**20


def to_blocks(batches: Iterable[pa.RecordBatch], keys: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Blocks of the rows of one task. A block's `key` is the JSON list of its key values."""
    for run in runs(batches):
        for key, counts in counts_by_key(run, keys):
            yield _pack(key, counts)


def from_blocks(layouts: Iterable[str], packed: Iterable[bytes]) -> ScoreCounts:
    """The merged counts of some blocks of one key."""
    pairs = sorted(zip(layouts, packed, strict=True), key=lambda pair: pair[0])
    records = [
        np.frombuffer(b"".join(block for _, block in alike), ",".join(layout))
        for layout, alike in groupby(pairs, key=lambda pair: pair[0])
    ]
    columns = np.hstack(
        [np.array([part[name] for name in part.dtype.names or ()]) for part in records]
    )
    return tally(columns[0], columns[1:])


def runs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    buffer, rows = [], 0
    for batch in batches:
        buffer.append(batch)
        rows += batch.num_rows
        if rows >= _RUN_ROWS:
            yield pa.Table.from_batches(buffer)
            buffer, rows = [], 0
    if rows:
        yield pa.Table.from_batches(buffer)


def counts_by_key(run: pa.Table, keys: Sequence[str]) -> Iterator[tuple[str, ScoreCounts]]:
    score, label = run[names.SCORE].to_numpy(), run[names.LABEL].to_numpy()
    amount, weight = (
        run[name].to_numpy() if name in run.column_names else None
        for name in (names.AMOUNT, names.WEIGHT)
    )
    usable = np.isfinite(score) & ((label == 0) | (label == 1))
    if weight is not None:
        usable &= np.isfinite(weight) & (weight >= 0)
    if faults := np.count_nonzero(~usable):
        yield UNUSABLE, ScoreCounts(np.zeros(1), np.array([[faults], [0.0]]))
    counted = np.flatnonzero(usable if weight is None else usable & (weight > 0))
    for values, rows in _groups(run, keys, counted):
        extras = (None if column is None else column[rows] for column in (amount, weight))
        yield json.dumps(values), count_by_score(score[rows], label[rows], *extras)


def _groups(
    run: pa.Table, keys: Sequence[str], rows: np.ndarray
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each combination of the keys among these rows, with its rows."""
    if not len(rows):
        return
    if not keys:
        yield [], rows
        return
    numbered = run.select(keys).take(rows).append_column("row", pa.array(rows))
    groups = numbered.group_by(keys, use_threads=False).aggregate([("row", "list")])
    for values, members in zip(groups.select(keys).to_pylist(), groups["row_list"], strict=True):
        yield list(values.values()), members.values.to_numpy()


def _pack(key: str, counts: ScoreCounts) -> pa.RecordBatch:
    columns = [counts.score, *map(_narrow, counts.sums)]
    layout = "".join(column.dtype.char for column in columns)
    records = np.rec.fromarrays(columns, dtype=np.dtype(",".join(layout)))
    starts = np.arange(0, len(records), BLOCK_SCORES)
    stops = np.append(starts[1:], len(records))
    cuts = counts.score[stops[:-1] - 1]
    running = np.add.reduceat(counts.sums, starts, axis=1).cumsum(axis=1).T
    random = np.random.default_rng(counts.score[[0, -1]].view(np.uint64))
    offsets = (np.append(0, stops) * records.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(records.view(np.uint8))]
    return pa.RecordBatch.from_pydict(
        {
            "key": [key] * len(starts),
            "size": (stops - starts).astype(np.int32),
            "sample": counts.score[random.integers(starts, stops)],
            "floor": np.append(cuts, -np.inf),
            "ceiling": np.append(np.inf, cuts),
            "above": [[0.0] * len(counts.sums), *running[:-1].tolist()],
            "total": [running[-1].tolist()] * len(starts),
            "layout": [layout] * len(starts),
            "packed": pa.Array.from_buffers(pa.binary(), len(starts), buffers),
        }
    )


def _narrow(sums: Floats) -> np.ndarray:
    """Most scores have one row, so a byte usually holds the sum exactly."""
    small = sums.clip(0, 255).astype(np.uint8)
    return small if np.array_equal(small, sums) else sums
