"""What the history pass counts on its way, so that no check has to read the look-back again."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from fraud_spark.features.history.scopes import FRAUD_AT, GOOD_AT, NEVER, TIME, WANTED
from fraud_spark.features.history.streams import Columns
from fraud_spark.inference.bundle.feeds import DailyCounts
from fraud_spark.runtime.clock import to_days

QUARTER_HOUR = 900_000_000
"""In every time zone, a day begins on one."""
_FEEDS = ("rows", "wanted", "labels", "frauds")
_EPOCH, _LAST_DAY = date(1970, 1, 1), date(9998, 12, 31)


@dataclass
class Census:
    arrivals: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By quarter of an hour: `rows`, the `wanted` ones, `labels`, and `frauds` among those."""
    newest: Counter[str] = field(default_factory=Counter)
    """The time of the newest fraud `report`, and of the newest `labelled` row, plus NEVER."""
    timeless: int = 0
    """Rows with no time, which are history for no row."""
    repeated_hashes: int = 0
    """Of ids. A few can be chance."""

    def add_rows(self, columns: Columns) -> None:
        time, fraud_at = columns[TIME], columns[FRAUD_AT]
        known_at = np.minimum(fraud_at, columns[GOOD_AT])
        reports, labelled = fraud_at[fraud_at < NEVER], known_at < NEVER
        feeds = time, time[columns[WANTED]], known_at[labelled], reports
        for feed, times in zip(_FEEDS, feeds, strict=True):
            quarters, counts = np.unique(times // QUARTER_HOUR, return_counts=True)
            keys = ((feed, quarter) for quarter in quarters.tolist())
            self.arrivals.update(dict(zip(keys, counts.tolist(), strict=True)))
        newest = {"report": reports, "labelled": time[labelled]}
        self.newest |= Counter({k: int(at.max()) + NEVER for k, at in newest.items() if len(at)})

    def by_day(self, timezone: str) -> dict[str, DailyCounts]:
        quarters = sorted({quarter for _, quarter in self.arrivals})
        days = dict(
            zip(quarters, to_days([q * QUARTER_HOUR for q in quarters], timezone), strict=True)
        )
        counts: dict[str, Counter[date]] = {feed: Counter() for feed in _FEEDS}
        for (feed, quarter), count in sorted(self.arrivals.items()):
            if 1 <= (ordinal := days[quarter] + _EPOCH.toordinal()) <= _LAST_DAY.toordinal():
                counts[feed][date.fromordinal(ordinal)] += count
        return {feed: DailyCounts(counts=by_day) for feed, by_day in counts.items()}

    def newest_micros(self, what: str) -> int | None:
        return self.newest[what] - NEVER if what in self.newest else None

    @classmethod
    def total(cls, parts: Iterable["Census"]) -> "Census":
        whole = cls()
        for part in parts:
            whole.arrivals.update(part.arrivals)
            whole.newest |= part.newest
            whole.timeless += part.timeless
            whole.repeated_hashes += part.repeated_hashes
        return whole
