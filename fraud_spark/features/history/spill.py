"""An entity too large for one page waits on local disk, with a summary of each page in memory.

For a page of moments, most pages of events are either out of scope throughout, or in scope
throughout, when their summary serves. Only those that a window's edge passes through are read.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa

from fraud_spark.features.history.aggregation import Measure, Tallies, tally
from fraud_spark.features.history.events import Events, Scope

_PAGES_AT_ONCE = 4


def scratch_file() -> IO[bytes]:
    """Nameless, so that not even a killed task leaves it behind, and on Spark's own spill disk."""
    return tempfile.TemporaryFile(dir=os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None)


class SpilledRows:
    """Tables that are read back once, in the order in which they were added."""

    def __init__(self, file: IO[bytes]):
        self._file = file
        self._offsets: list[int] = []

    def add(self, rows: pa.Table) -> None:
        self._offsets.append(self._file.tell())
        with pa.ipc.new_stream(self._file, rows.schema) as writer:
            writer.write_table(rows)

    def __iter__(self) -> Iterator[pa.Table]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pa.ipc.open_stream(self._file).read_all()


class _Summaries:
    """For one scope, each page's total of each measure and the moments at which it counts."""

    def __init__(self, scope: Scope, measures: Iterable[Measure]):
        self.scope = scope
        self.totals: dict[Measure, list[float]] = {measure: [] for measure in measures}
        self.pages: list[tuple[int, int, int, int, int]] = []

    def add(self, events: Events, page: int) -> None:
        start, end = self.scope.spans(events)
        live = np.flatnonzero(start < end)
        if len(live):
            start, end = start[live], end[live]
            self.pages.append((page, start.min(), start.max(), end.min(), end.max()))
            for measure, totals in self.totals.items():
                totals.append(measure.combine.reduce(measure.of(events)[live]))

    def over(self, at: np.ndarray) -> tuple[Tallies, np.ndarray]:
        """The tallies of the pages that count throughout, and the pages that count in part."""
        page, opens, all_in, first_out, closes = np.array(self.pages, np.int64).reshape(-1, 5).T
        throughout = (all_in <= at[0]) & (first_out > at[-1])
        in_part = (opens <= at[-1]) & (closes > at[0]) & ~throughout
        tallies = {}
        for measure, totals in self.totals.items():
            total = measure.combine.reduce(
                np.array([measure.empty, *totals])[np.r_[True, throughout]]
            )
            tallies[measure] = np.full(len(at), total)
        return tallies, page[in_part]


class SpilledEvents:
    """All the events of one entity: `add` them in order of time, `flush`, then `tally`."""

    def __init__(
        self,
        file: IO[bytes],
        needs: Mapping[Scope, Iterable[Measure]],
        lookback: int,
        page_rows: int,
    ):
        self._file = file
        self._summaries = {scope: _Summaries(scope, needs[scope]) for scope in needs}
        self._lookback = lookback
        self._page_rows = page_rows
        self._offsets = [0]
        self._reported: list[Events] = []

    def add(self, events: Events) -> None:
        # Reports come at any time, so one on a page would keep its summary from ever serving.
        reported = events.fraud_after < self._lookback
        self._write(events[~reported])
        self._reported.append(events[reported])
        if sum(len(part.time) for part in self._reported) >= self._page_rows:
            self.flush()

    def flush(self) -> None:
        if self._reported:
            self._write(Events.joined(self._reported))
            self._reported = []

    def tally(self, scope: Scope, measures: Iterable[Measure], at: np.ndarray) -> Tallies:
        tallies, in_part = self._summaries[scope].over(at)
        for first in range(0, len(in_part), _PAGES_AT_ONCE):
            events = Events.joined(map(self._read, in_part[first : first + _PAGES_AT_ONCE]))
            for measure, more in tally(events, scope, measures, at).items():
                measure.combine(tallies[measure], more, out=tallies[measure])
        return tallies

    def _write(self, events: Events) -> None:
        for summaries in self._summaries.values():
            summaries.add(events, len(self._offsets) - 1)
        self._file.writelines(array.tobytes() for array in events.arrays())
        self._offsets.append(self._file.tell())

    def _read(self, page: int) -> Events:
        start, end = self._offsets[page : page + 2]
        self._file.seek(start)
        time, amount, *waits = np.frombuffer(self._file.read(end - start), np.int64).reshape(4, -1)
        return Events(time, amount.view(np.float64), *waits)
