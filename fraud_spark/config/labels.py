"""The tables that say which rows are fraud, where the input has no label column."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from fraud_spark.config.base import Settings
from fraud_spark.config.input import LabelValues, SourceConfig
from fraud_spark.config.periods import Duration

_ALL_ROWS = (
    "Add a source that any row can be reported in, such as chargebacks, or say "
    "`alerts_only: false` of a table that is one."
)


class LabelSource(SourceConfig):
    """Without `label`, each of its rows reports a fraud."""

    key: str
    time: str
    label: str | None = None
    positive: LabelValues = None
    negative: LabelValues = None
    alerts_only: bool | None = None
    closed: bool = False

    @property
    def is_reviews(self) -> bool:
        """Whether only alerts can be in it. To assume so of verdicts is the safe side."""
        return bool(self.label) if self.alerts_only is None else self.alerts_only

    @property
    def location(self) -> str:
        return str(self.table or self.path)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.path or self.table):
            raise ValueError("give `path` or `table`.")
        if [] in (self.positive, self.negative):
            raise ValueError("a list in `positive` or `negative` needs at least one value.")
        if self.negative is not None and self.positive is None:
            raise ValueError("`negative` needs `positive`, the values that mean fraud.")
        if self.positive is not None and not self.label:
            raise ValueError("`positive` needs `label`, the column that holds those values.")
        if len({self.key, self.time, self.label}) < 3:
            raise ValueError("`key`, `time` and `label` must be different columns.")
        return self


class LabelTable(LabelSource):
    """`labels` with its one source written in place."""

    mature_after: Duration

    @property
    def sources(self) -> dict[str, LabelSource]:
        return {"labels": self}

    def setting(self, source: str) -> str:
        return "labels"

    @model_validator(mode="after")
    def _settles_labels(self) -> Self:
        _check_coverage(self.sources)
        return self


class LabelSources(Settings):
    mature_after: Duration
    sources: dict[str, LabelSource]

    @property
    def location(self) -> str:
        return " with ".join(source.location for source in self.sources.values())

    def setting(self, source: str) -> str:
        return f"labels.sources.{source}"

    @model_validator(mode="after")
    def _settles_labels(self) -> Self:
        _check_coverage(self.sources)
        return self


def _check_coverage(sources: dict[str, LabelSource]) -> None:
    complete = [source for source in sources.values() if not source.is_reviews]
    if not sources:
        raise ValueError("`sources` needs at least one table.")
    if not complete:
        raise ValueError(
            f"analysts' verdicts cannot tell which of the other rows are fraud. {_ALL_ROWS}"
        )
    if all(source.closed for source in complete):
        raise ValueError("a source that is not `closed` must tell how fresh the labels are.")


def _in_its_form(given: Any) -> Any:
    """Left to a union, a mistake would be reported once for each form."""
    if isinstance(given, list):
        raise ValueError("name each table under `sources`, as in sources: {chargebacks: {...}}.")
    if isinstance(given, LabelTable | LabelSources):
        return given
    several = isinstance(given, dict) and "sources" in given
    return (LabelSources if several else LabelTable).model_validate(given)


LabelsConfig = Annotated[LabelTable | LabelSources, BeforeValidator(_in_its_form)]
