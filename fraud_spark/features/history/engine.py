"""The three passes that compute history, from Arrow batches to Arrow batches.

`scatter` cuts rows into cells by key. `gather` computes the features of each key's wanted rows, and
cuts them into cells by row. `attach` puts them beside the rows. A shuffle lies between each two.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain

import numpy as np
import pyarrow as pa

from fraud_spark import names
from fraud_spark.features.history import cells, fixed_point
from fraud_spark.features.history.census import Census
from fraud_spark.features.history.entity_pass import CHANGED, ROWS, VALUES, entity_passes
from fraud_spark.features.history.scopes import FRAUD_AT, GOOD_AT, NEVER, ROW, TIME, hash_column
from fraud_spark.features.history.streams import (
    FRAUD_AFTER,
    GOOD_AFTER,
    KEY,
    USUALLY_GOOD,
    Columns,
    combine_hashes,
    sort_order,
    to_records,
)
from fraud_spark.features.history.wanted import WantedRows
from fraud_spark.inference.bundle.history_plan import HistoryPlan

ROW_HASH = "_row_hash"
CHUNK_ROWS, PAGE_BYTES = 2**17, 2**21
_ID = np.dtype([(ROW, "i8")])


class Engine:
    def __init__(
        self,
        plan: HistoryPlan,
        wanted: WantedRows,
        chunk_rows: int = CHUNK_ROWS,
        page_bytes: int = PAGE_BYTES,
    ):
        self.passes, self.buckets = entity_passes(plan), wanted.buckets
        self._routes = [entity_pass.plan_for(wanted) for entity_pass in self.passes]
        self._plan, self._extent = plan, wanted.extent
        self._chunk_rows, self._page_bytes = chunk_rows, page_bytes

    def scatter(
        self, table: str | None, batches: Iterable[pa.RecordBatch], census: Census | None = None
    ) -> Iterator[pa.RecordBatch]:
        """With a census, the hashes of all ids travel too, as one more pass."""
        for columns in _chunks(batches, self._chunk_rows):
            if timeless := int(np.count_nonzero(untimed := columns[TIME] == NEVER)):
                columns = {name: values[~untimed] for name, values in columns.items()}
            if census is not None:
                census.timeless += timeless
                census.add_rows(columns)
                ids = columns[ROW].view(_ID)
                yield cells.pack_by(ids, ROW, self.buckets, len(self.passes) * self.buckets, ROWS)
            columns = self._with_waits(columns)
            for number, entity_pass in enumerate(self.passes):
                streams = entity_pass.scatter(table, columns, *self._routes[number])
                for stream, source, dtype, rows in streams:
                    bucket = cells.bucket_of(source[KEY].take(rows), self.buckets)
                    order = bucket.argsort(kind="stable")
                    records = to_records(source, dtype, rows.take(order))
                    if stream == ROWS and len(records):
                        self._check_extent(records[TIME])
                    if len(records):
                        yield cells.pack(records, bucket.take(order), number * self.buckets, stream)

    def gather(
        self, batches: Iterable[pa.RecordBatch], census: Census | None = None
    ) -> Iterator[pa.RecordBatch]:
        for number, of_pass in cells.by_pass(batches, self.buckets):
            if number == len(self.passes):
                for run in cells.runs(of_pass, self._page_bytes):
                    ids = np.sort(cells.unpack(pa.concat_tables(run), ROWS, _ID)[ROW])
                    assert census is not None
                    census.repeated_hashes += int(np.count_nonzero(ids[1:] == ids[:-1]))
                continue
            entity_pass, slices = self.passes[number], self._routes[number][1]
            divisible = [stream + more for stream in entity_pass.streams for more in (0, 1)]
            for run in cells.runs(of_pass, self._page_bytes, divisible):
                first = next(run)
                if len(results := entity_pass.gather(first, chain([first], run), slices)):
                    yield cells.pack_by(results, ROW, self.buckets, 0, number)

    def attach(
        self, columns: Sequence[str], batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """The wanted rows have no cell. They leave with these columns, and the features."""
        for run in cells.runs(batches, 8 * self._page_bytes):
            page = pa.concat_tables(run)
            rows = page.filter(page[cells.CELL].is_null()).combine_chunks()
            row, time = rows[ROW_HASH].to_numpy(), rows[names.TIME].cast(pa.int64()).to_numpy()
            order = sort_order(row, time)
            features: dict[str, np.ndarray] = {}
            for number, entity_pass in enumerate(self.passes):
                results = cells.unpack(page, number, entity_pass.result_dtype)
                results = results.take(sort_order(results[ROW], results[TIME]))
                keys = (rows[hash_column(name)].to_numpy() for name in entity_pass.entities)
                has_key = reduce(combine_hashes, keys) != 0
                own = order[has_key[order]]
                if not (
                    np.array_equal(row[own], results[ROW]) and np.all(time[own] == results[TIME])
                ):
                    raise RuntimeError(CHANGED)
                values = np.full((len(rows), len(entity_pass.features)), np.nan, np.float32)
                values[own] = results[VALUES]
                features |= dict(zip((f.name for f in entity_pass.features), values.T, strict=True))
            yield from pa.table({name: rows[name] for name in columns} | features).to_batches()

    def _with_waits(self, columns: Columns) -> Columns:
        ready = {
            name: fixed_point.bounded(values) if values.dtype.kind == "f" else values
            for name, values in columns.items()
        }
        if not (self._plan.uses_labels and FRAUD_AT in columns):
            return ready
        lookback, time = self._plan.lookback_micros, columns[TIME]
        fraud, good = ((columns[at] - time).clip(0, lookback) for at in (FRAUD_AT, GOOD_AT))
        usual = (good == self._plan.usual_wait) & (fraud == lookback)
        return ready | {FRAUD_AFTER: fraud, GOOD_AFTER: good, USUALLY_GOOD: usual}

    def _check_extent(self, time: np.ndarray) -> None:
        if time.min() < self._extent[0] or time.max() > self._extent[1]:
            raise RuntimeError(CHANGED)


def _chunks(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[Columns]:
    pending: list[pa.RecordBatch] = []
    for batch in chain((each for each in batches if len(each)), [None]):
        if batch is not None:
            pending.append(batch)
        if pending and (batch is None or sum(map(len, pending)) >= size):
            table, pending = pa.Table.from_batches(pending), []
            yield {name: table[name].to_numpy() for name in table.column_names}
