"""Which rows a job is about: their input, the source they are stored under, and their days."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Period, Span
from fraud_spark.data.layout import Layout
from fraud_spark.errors import BadInput
from fraud_spark.store.figures import ALL
from fraud_spark.store.files import Place
from fraud_spark.store.runs import masked
from fraud_spark.workflows.job import Job


@dataclass(frozen=True)
class Selection:
    input: str | None = None
    source: str | None = None
    day: date | None = None
    start: date | None = None
    until: date | None = None
    model: str | None = None

    def __post_init__(self) -> None:
        if self.day and (self.start or self.until):
            raise BadInput("Give --date, or --from and --until, not both.")
        self.period.span("UTC")

    @property
    def period(self) -> Period:
        if self.day:
            return Period(start=self.day, until=self.day + timedelta(days=1))
        return Period(start=self.start, until=self.until)

    @property
    def label(self) -> str:
        """The `period` of the output tables: `all`, a day, or `from/until`."""
        if self.start or self.until:
            return f"{self.start or ''}/{self.until or ''}"
        return str(self.day or ALL)

    def covers(self, day: date) -> bool:
        period = self.period
        return bool((period.start or date.min) <= day < (period.until or date.max))

    def span(self, config: Config, layout: Layout) -> Span:
        if layout.time:
            return self.period.span(config.timezone)
        if self.start or self.until:
            raise BadInput(
                "--from and --until need columns.time. Without it, --date names the day to store under."
            )
        return None, None

    def undated_day(self, config: Config) -> date:
        """Where the scores of a table with no time column go."""
        return self.day or datetime.now(ZoneInfo(config.timezone)).date()

    def source_name(self, job: Job) -> str:
        """A path is made absolute, so that two spellings of one file are one source."""
        if self.source or not self.input:
            return self.source or job.config.name
        return str(masked(Place(job.spark, self.input).uri.removeprefix("file:")))
