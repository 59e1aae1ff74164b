"""When a backtest retrains, and what its periods are called."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count

from fraud_spark.config.periods import add_months, months, seconds
from fraud_spark.errors import BadInput

_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class BacktestPeriod:
    number: int
    """From 0, at the start of the schedule."""
    start: date
    until: date

    @property
    def name(self) -> str:
        """As `evaluate` names the same days."""
        start, until = self.start, self.until
        if until - start == timedelta(days=1):
            return str(start)
        if start.day == until.day == 1:
            length = 12 * (until.year - start.year) + until.month - start.month
            if length == 1:
                return f"{start:%Y-%m}"
            if length == 3 and start.month % 3 == 1:
                return f"{start.year}-Q{start.month // 3 + 1}"
        return f"{start}/{until}"


@dataclass(frozen=True)
class Schedule:
    start: date
    until: date
    every: str
    window: str | None = None
    """How far back a model's training rows reach. With none, they all count."""

    def __post_init__(self) -> None:
        if self.start >= self.until:
            raise BadInput(f"--until ({self.until}) must come after --from ({self.start}).")
        for option, duration in (("--every", self.every), ("--train-window", self.window)):
            try:
                is_empty = duration is not None and not seconds(duration)
            except ValueError as error:
                raise BadInput(f"{option}: {error}") from None
            if is_empty:
                raise BadInput(f"{option} is {duration}. Give a length above zero, such as 1m.")
        if not months(self.every) and seconds(self.every) % _DAY_SECONDS:
            raise BadInput(f"--every is {self.every}, but periods are whole days. Give 1d or more.")

    def periods(self) -> Iterator[BacktestPeriod]:
        """The last may be cut short."""
        for number in count():
            if (start := self._start_of(number)) >= self.until:
                return
            yield BacktestPeriod(number, start, min(self._start_of(number + 1), self.until))

    def length(self, periods: int) -> str:
        """In words."""
        if size := months(self.every):
            total, unit = periods * size, "month"
        else:
            days = seconds(self.every) // _DAY_SECONDS
            total, unit = (periods * days, "day") if days % 7 else (periods * days // 7, "week")
        return f"{total} {unit}{'s' * (total != 1)}"

    def _start_of(self, number: int) -> date:
        try:
            if size := months(self.every):
                return add_months(self.start, number * size)
            return self.start + timedelta(seconds=number * seconds(self.every))
        except (ValueError, OverflowError):  # After the year 9999.
            return date.max
