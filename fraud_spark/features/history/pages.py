"""Cuts a stream of rows, sorted by entity, into pages of bounded size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Page(NamedTuple):
    """Whole entities or, where `large_entity` numbers it, part of one that outgrew a page."""

    rows: pa.Table
    new_entity: np.ndarray
    large_entity: int | None


def paginate(
    batches: Iterable[pa.RecordBatch], entities: Sequence[str], size: int
) -> Iterator[Page]:
    buffered: list[pa.RecordBatch] = []
    large_entities, unfinished = 0, False
    for batch in chain(batches, [None]):
        if batch is not None:
            buffered.append(batch)
        # One row beyond the page shows whether its last entity goes on.
        while sum(map(len, buffered)) > (0 if batch is None else size):
            rows = pa.Table.from_batches(buffered)
            new_entity = _new_entity(rows.slice(0, size + 1), entities)
            ends = np.flatnonzero(np.append(new_entity[1:], len(rows) <= size)) + 1
            if not len(ends):
                cut, large = size, True
            else:
                cut, large = ends[0 if unfinished else -1], unfinished
            large_entities += large and not unfinished
            unfinished = not len(ends)
            yield Page(rows.slice(0, cut), new_entity[:cut], large_entities if large else None)
            buffered = rows.slice(cut).to_batches()


def _new_entity(rows: pa.Table, entities: Sequence[str]) -> np.ndarray:
    """True where a row's entity is not that of the row above. A null equals nothing."""
    new = np.arange(len(rows)) == 0
    for entity in entities:
        column = rows[entity]
        new[1:] |= pc.not_equal(column[1:], column[:-1]).fill_null(True).to_numpy()
    return new
