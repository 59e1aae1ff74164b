"""Which rows a job is about: their input, the source they are stored under, and their days."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Period, Span
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.metrics.slices import ALL, Grain
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.masking import masked
from fraud_spark.runtime.clock import to_span
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.scores import ScoreStore
from fraud_spark.workflows.job import Job

_MONTHS: dict[Grain | None, int] = {"month": 1, "quarter": 3}


@dataclass(frozen=True)
class Selection:
    input: str | None = None
    source: str | None = None
    day: date | None = None
    start: date | None = None
    until: date | None = None
    model: str | None = None
    replace: bool = False
    """Whether these rows take the place of all that is stored for their days."""

    def __post_init__(self) -> None:
        if self.day and (self.start or self.until):
            raise BadInput("Give --date, or --from and --until, not both.")
        to_span(self.period, "UTC")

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

    def widened(self, grain: Grain | None) -> "Selection":
        """To whole periods, so that the metrics of part of a month never replace the month's."""
        if grain not in _MONTHS:
            return self
        period, size = self.period, _MONTHS[grain]
        start = period.start and _period_start(period.start, size)
        until = period.until and _period_start(period.until - timedelta(days=1), size, ahead=1)
        return replace(self, day=None, start=start, until=until)

    def covers(self, day: date) -> bool:
        period = self.period
        return bool((period.start or date.min) <= day < (period.until or date.max))

    def span(self, config: Config, schema: InputSchema) -> Span:
        if schema.time:
            return to_span(self.period, config.timezone)
        if self.start or self.until:
            raise BadInput(
                "--from and --until need columns.time. Without it, --date names the day."
            )
        return None, None

    def resolved(self, job: Job) -> "Selection":
        """The configured input is the same source under any spelling of its path."""
        configured = job.config.input.path
        if not (self.input and configured):
            return self
        same = StoragePath(job.spark, self.input).is_same(StoragePath(job.spark, configured))
        return replace(self, input=None) if same else self

    def source_name(self, job: Job) -> str:
        """A path is made absolute, so that two spellings of one file are one source."""
        if self.source or not self.input:
            return self.source or job.config.name
        return masked(StoragePath(job.spark, self.input).name)

    def score_store(self, job: Job) -> ScoreStore:
        return ScoreStore(job.warehouse, self.source_name(job))


def _period_start(day: date, months: int, ahead: int = 0) -> date:
    year, month = divmod((((day.year * 12 + day.month - 1) // months) + ahead) * months, 12)
    return date(year, month + 1, 1)
