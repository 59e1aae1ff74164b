"""The features of one entity column, or one pair, for rows sorted by entity and time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby

import numpy as np
import pyarrow as pa

from fraud_spark.features.history.aggregation import Measure, Tallies, tally
from fraud_spark.features.history.events import Events, Scope
from fraud_spark.features.history.pages import Page, paginate
from fraud_spark.features.history.spill import SpilledEvents, SpilledRows, scratch_file
from fraud_spark.features.history.statistics import STATISTICS, Quantity, Reading
from fraud_spark.inference.bundle.history_plan import HistoryFeature, HistoryPlan

WANTED = "_wanted"
PAGE_ROWS = 2**16

Tally = Callable[[Scope, Iterable[Measure], np.ndarray], Tallies]
Result = tuple[pa.Table, np.ndarray]
"""Rows, and a float32 matrix with a line for each feature and a column for each wanted row."""


class EntityPass:
    def __init__(self, features: Sequence[HistoryFeature], lookback: int, page_rows: int):
        self.features = features
        self.entities = features[0].entities
        self.lookback = lookback
        # A page's entities, laid end to end, must fit in 64 bits of microseconds.
        self.page_rows = min(page_rows, 2**61 // lookback)

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Result]:
        pages = paginate(batches, self.entities, self.page_rows)
        for large_entity, group in groupby(pages, lambda page: page.large_entity):
            if large_entity is None:
                yield from map(self._small_entities, group)
            else:
                yield from self._large_entity(group)

    def _small_entities(self, page: Page) -> Result:
        events = Events.of(page.rows, self.lookback).end_to_end(page.new_entity, self.lookback)
        return page.rows, self._values(page.rows, events, partial(tally, events))

    def _large_entity(self, pages: Iterable[Page]) -> Iterator[Result]:
        """Rows of equal time can span pages, so all are read before the first is answered."""
        with scratch_file() as row_file, scratch_file() as event_file:
            rows = SpilledRows(row_file)
            events = SpilledEvents(event_file, self._needs(), self.lookback, self.page_rows)
            for page in pages:
                rows.add(page.rows)
                events.add(Events.of(page.rows, self.lookback))
            events.flush()
            for table in rows:
                yield table, self._values(table, Events.of(table, self.lookback), events.tally)

    def _values(self, rows: pa.Table, events: Events, tally: Tally) -> np.ndarray:
        wanted = rows[WANTED].to_numpy()
        time, amount = events.time[wanted], events.amount[wanted]
        values = np.empty((len(self.features), len(time)), np.float32)
        if not len(time):
            return values
        new_moment = np.append(True, time[1:] != time[:-1])
        moments, moment_of_row = time[new_moment], new_moment.cumsum() - 1
        tallies = {scope: tally(scope, needed, moments) for scope, needed in self._needs().items()}

        @cache
        def read(quantity: Quantity, scope: Scope) -> np.ndarray:
            parts = (tallies[scope][measure] for measure in quantity.measures)
            return quantity.finish(moments, *parts)[moment_of_row]

        for line, feature in zip(values, self.features, strict=True):
            statistic = STATISTICS[feature.statistic]
            readings = (read(r.quantity, self._scope(feature, r)) for r in statistic.readings)
            line[:] = statistic.formula(amount, *readings)
        for entity in self.entities:
            values[:, rows[entity].is_null().to_numpy()[wanted]] = np.nan
        return values

    def _needs(self) -> dict[Scope, set[Measure]]:
        needs: dict[Scope, set[Measure]] = defaultdict(set)
        for feature in self.features:
            for reading in STATISTICS[feature.statistic].readings:
                needs[self._scope(feature, reading)].update(reading.quantity.measures)
        return needs

    def _scope(self, feature: HistoryFeature, reading: Reading) -> Scope:
        window = None if reading.whole_lookback else feature.window_micros
        return Scope(reading.kind, window or self.lookback, self.lookback)


def entity_passes(plan: HistoryPlan, page_rows: int = PAGE_ROWS) -> list[EntityPass]:
    """Those with few features first, as each one's results travel through the later passes."""
    groups = defaultdict(list)
    for feature in plan.entity_features:
        groups[feature.entities].append(feature)
    smallest_first = sorted(groups.values(), key=len)
    return [EntityPass(features, plan.lookback_micros, page_rows) for features in smallest_first]
