"""The features of the rows under one key: what is shuffled for them, and how they are computed."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

import numpy as np
import pyarrow as pa

from fraud_spark.features.history import cells
from fraud_spark.features.history.scopes import (
    ROW,
    TIME,
    WANTED,
    Measure,
    Scope,
    Source,
    hash_column,
    value_column,
)
from fraud_spark.features.history.skew import Slices, SliceSummaries, summary_dtype
from fraud_spark.features.history.statistics import STATISTICS, Quantity, Reading
from fraud_spark.features.history.streams import KEY, Columns, Stream, combine_hashes, to_records
from fraud_spark.features.history.timeline import Tallies
from fraud_spark.features.history.wanted import KeyFilter, WantedRows
from fraud_spark.inference.bundle.history_plan import HistoryFeature, HistoryPlan
from fraud_spark.names import AMOUNT

CHANGED = "The input changed while its history was being computed. Run again once it has landed."
ROWS = 0
"""The stream of the wanted rows. Stream 2n + 1 has the events of a source, and 2n + 2 summaries."""
VALUES = "values"


class EntityPass:
    def __init__(self, features: Sequence[HistoryFeature], plan: HistoryPlan):
        self.features, self.entities = features, features[0].entities
        self._reach = plan.longest_window_micros
        self._lookback = plan.lookback_micros
        streams: dict[tuple[Source, bool], Stream] = {}
        for feature in features:
            for reading in STATISTICS[feature.statistic].readings:
                scope, measures = self._bind(feature, reading)
                for unusual in {"fraud": [True], "good": [False, True]}.get(scope.kind, [False]):
                    new = Stream(
                        scope.source, self._reach, self._lookback, plan.usual_wait, unusual
                    )
                    stream = streams.setdefault((scope.source, unusual), new)
                    stream.needs.setdefault(scope, set()).update(measures)
        self.streams = {2 * number + 1: stream for number, stream in enumerate(streams.values())}
        own = {_value(f) for f in features if STATISTICS[f.statistic].uses_own_value}
        self.row_dtype = np.dtype(
            [(KEY, "i8"), (TIME, "i8"), (ROW, "i8"), *((name, "f8") for name in sorted(own))]
        )
        self.result_dtype = np.dtype([(ROW, "i8"), (TIME, "i8"), (VALUES, "f4", (len(features),))])

    def plan_for(self, wanted: WantedRows) -> tuple[KeyFilter, Slices]:
        key = key_of(wanted.sample, self.entities)
        slices = Slices.of(key, wanted.sample[TIME], wanted.sampled_per_slice, wanted.extent)
        return KeyFilter.of(key, wanted.is_complete), slices

    def scatter(
        self, table: str | None, columns: Columns, keys: KeyFilter, slices: Slices
    ) -> Iterator[tuple[int, Columns, np.dtype, np.ndarray]]:
        """For some rows of a table: each stream, with its columns, its type and its rows."""
        keyed = cache(lambda names: key_of(columns, names))
        if table is None:
            key = keyed(self.entities)
            wanted = np.flatnonzero(columns[WANTED] & (key != 0))
            rows = to_records({**columns, KEY: key}, self.row_dtype, wanted)
            if not np.all(keys.may_have(rows[KEY])):
                raise RuntimeError(CHANGED)
            if len(slices.key):
                slices.route_rows(rows)
            yield _whole(ROWS, rows)
        is_needed = cache(lambda names: keys.may_have(keyed(names)))
        for number, stream in self.streams.items():
            if stream.source.table != table:
                continue
            with_key = {**columns, KEY: keyed(stream.source.key)}
            taken = is_needed(stream.source.key) & stream.takes(columns)
            if len(slices.key):
                hot = taken & slices.has(with_key[KEY])
                records, taken = (
                    to_records(with_key, stream.dtype, np.flatnonzero(hot)),
                    taken ^ hot,
                )
                for copies, summaries in slices.route_events(stream, records):
                    yield _whole(number, copies)
                    yield _whole(number + 1, summaries)
            yield number, with_key, stream.dtype, np.flatnonzero(taken)

    def gather(self, first: pa.Table, pages: Iterable[pa.Table], slices: Slices) -> np.ndarray:
        """The first page has all the rows. Their events may come in any number of pages."""
        rows = cells.unpack(first, ROWS, self.row_dtype)
        rows = rows.take(np.lexsort((rows[TIME], rows[KEY])))
        key, time = rows[KEY].copy(), rows[TIME].copy()
        tallies = Tallies(key, time, time, self._reach)
        summaries = SliceSummaries(slices, key, self._reach)
        for page in pages:
            for number, stream in self.streams.items():
                events = cells.unpack(page, number, stream.dtype)
                tallies.add(stream, events)
                summaries.add_events(stream, events)
                if len(sums := cells.unpack(page, number + 1, summary_dtype(stream))):
                    summaries.add_summaries(stream, sums)
        summaries.complete(tallies)
        return self._results(rows, tallies)

    def _results(self, rows: np.ndarray, tallies: Tallies) -> np.ndarray:
        @cache
        def read(quantity: Quantity, scope: Scope, measures: tuple[Measure, ...]) -> np.ndarray:
            return quantity.finish(rows[TIME], *(tallies[scope, measure] for measure in measures))

        values = np.empty((len(self.features), len(rows)), np.float32)
        for line, feature in zip(values, self.features, strict=True):
            statistic = STATISTICS[feature.statistic]
            own = [rows[_value(feature)]] if statistic.uses_own_value else []
            readings = (read(r.quantity, *self._bind(feature, r)) for r in statistic.readings)
            line[:] = statistic.formula(*own, *readings)
        results = np.empty(len(rows), self.result_dtype)
        results[ROW], results[TIME], results[VALUES] = rows[ROW], rows[TIME], values.T
        return results

    def _bind(self, feature: HistoryFeature, reading: Reading) -> tuple[Scope, tuple[Measure, ...]]:
        window = None if reading.whole_lookback else feature.window_micros
        of = feature.of if reading.kind == "distinct" else None
        measures = (
            measure._replace(
                column=_value(feature) if measure.reads_values else None,
                part=feature.n if measure.name == "last" else measure.part,
            )
            for measure in reading.quantity.measures
        )
        return Scope(Source.of(feature), reading.kind, window or self._lookback, of), tuple(
            measures
        )


def entity_passes(plan: HistoryPlan) -> list[EntityPass]:
    groups: dict[tuple[str, ...], list[HistoryFeature]] = {}
    for feature in plan.entity_features:
        groups.setdefault(feature.entities, []).append(feature)
    return [EntityPass(features, plan) for features in groups.values()]


def key_of(columns: Columns, names: Sequence[str]) -> np.ndarray:
    return reduce(combine_hashes, (columns[hash_column(name)] for name in names))


def _value(feature: HistoryFeature) -> str:
    return value_column(feature.of or AMOUNT)


def _whole(stream: int, records: np.ndarray) -> tuple[int, Columns, np.dtype, np.ndarray]:
    columns = {name: records[name] for name in records.dtype.names or ()}
    return stream, columns, records.dtype, np.arange(len(records))
