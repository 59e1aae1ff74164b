"""The one bounded sample that the audit reads."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import names

_CELLS = 3_000_000
_MIN_ROWS, _MAX_ROWS = 12_000, 100_000
_HASHES = 2**40


def quotas(bad: int, good: int, columns: int) -> tuple[int, int]:
    """How many bad and good rows to take. The minority class gets up to a quarter, or its share."""
    rows = min(max(_CELLS // max(columns, 1), _MIN_ROWS), _MAX_ROWS)
    minority, majority = sorted((bad, good))
    few = min(minority, max(rows // 4, rows * minority // (bad + good)))
    many = min(majority, rows - few)
    return (few, many) if bad <= good else (many, few)


def stratified(rows: DataFrame, columns: list[str], bad: int, good: int, seed: int) -> pa.Table:
    """About the quota of each class, chosen by a hash of the id and sorted by it."""
    bad_quota, good_quota = quotas(bad, good, len(columns))
    share = F.when(F.col(names.LABEL) == 1, bad_quota / bad).otherwise(good_quota / good)
    draw = F.pmod(F.xxhash64(F.lit("leak audit"), F.lit(seed), names.ID), F.lit(_HASHES))
    chosen = rows.where(draw < share * _HASHES).select(names.ID, names.LABEL, *columns)
    packed = chosen.mapInArrow(_serialise, "batch binary").collect()
    tables = (pa.ipc.open_stream(row.batch).read_all() for row in packed)
    return pa.concat_tables(tables).sort_by(names.ID)


def _serialise(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Whole batches reach the driver this way whatever the session's Arrow settings."""
    for batch in batches:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        yield pa.RecordBatch.from_pydict({"batch": [sink.getvalue().to_pybytes()]})
