"""How many of each day's rows found a row in a side table."""

from collections.abc import Iterable
from datetime import date

from pydantic import BaseModel

_RECENT_DAYS = 28


class Matches(BaseModel, frozen=True):
    days: dict[date, tuple[int, int]]
    """The rows, and those of them that matched. Rows with no time are under the earliest date."""

    @property
    def rows(self) -> int:
        return sum(rows for rows, _ in self.days.values())

    @property
    def matched(self) -> int:
        return sum(matched for _, matched in self.days.values())

    def expected_rate(self, day: date) -> float:
        """That of the last weeks. A table of versions often covers less of the earlier days, so
        one of those is held to no more than it had."""
        days = sorted(self.days)
        recent = self._rate(days[-_RECENT_DAYS:])
        nearest = next((other for other in days if other >= day), None)
        return recent if nearest is None else min(recent, self._rate([nearest]))

    def _rate(self, days: Iterable[date]) -> float:
        rows, matched = map(sum, zip(*(self.days[day] for day in days), strict=True))
        return matched / rows
