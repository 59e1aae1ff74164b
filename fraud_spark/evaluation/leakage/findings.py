"""What the audit found, in words, and whether training may go on."""

from collections.abc import Collection, Mapping

from pydantic import BaseModel

from fraud_spark import names
from fraud_spark.errors import GateFailed
from fraud_spark.evaluation.metrics.intervals import wilson

_SUSPECT_SKILL, _NOTABLE_SKILL = 0.5, 0.85
_MAX_NAMED = 8
_Z_99 = 2.326
_STRONG_BUT_HONEST = 0.8


def skill(average_precision: float, base_rate: float) -> float:
    """Average precision rescaled so that guessing is 0 and perfect is 1."""
    return max(0.0, (average_precision - base_rate) / (1 - base_rate)) if base_rate < 1 else 0.0


def is_leak(average_precision: float, *, bad: int, good: int, limit: float) -> bool:
    """Whether the skill is above the limit, on enough rows to rule out a lucky honest signal.

    Wilson's 99% lower bound, over the rows of the minority class, must reach 0.8 of the limit.
    """
    rows = min(bad, good)
    if not rows:
        return False
    observed = min(1.0, skill(average_precision, bad / (bad + good)))
    at_least, _ = wilson(observed, rows, _Z_99)
    return observed > limit and at_least >= _STRONG_BUT_HONEST * limit


class UnivariateScore(BaseModel, frozen=True):
    """The average precision of a column alone, and of its pattern of missing values alone."""

    name: str
    precision: float
    missing_precision: float


class PureRegion(BaseModel, frozen=True):
    """About `rows` rows, which are `share` of their class, and none of the other class."""

    column: str
    where: str
    bad: bool
    rows: int
    share: float


class LeakAudit(BaseModel, frozen=True):
    """Of `bad` and `good` training rows, `sampled` were read. Each list is strongest first."""

    bad: int
    good: int
    sampled: int
    columns: list[UnivariateScore]
    pure_regions: list[PureRegion]
    row_numbers: list[UnivariateScore]

    @property
    def base_rate(self) -> float:
        return self.bad / (self.bad + self.good)

    def findings(self, original_names: Mapping[str, str] | None = None) -> list[str]:
        """At most six sentences on what deserves a look."""
        strong = [
            f"{_quoted(column.name, original_names)} {self._describe(column)}."
            " Check that it is known before the label."
            for column in self._above(_NOTABLE_SKILL)[:1]
        ]
        numbered = [
            f"{_quoted(column.name, original_names)} looks like a row number and tracks the label"
            f" (average precision {column.precision:.3f}). The table may be sorted by label, or"
            " joined from two sources."
            for column in self.row_numbers[:2]
        ]
        sampled, about = ("sampled ", "about ") if self.sampled < self.bad + self.good else ("", "")
        pure = [
            f"Where {_quoted(region.column, original_names)} {region.where}, every {sampled}row is"
            f" {'bad' if region.bad else 'good'} ({about}{region.rows:,} training rows)."
            for region in self.pure_regions[:3]
        ]
        return strong + numbered + pure

    def stop_on_leak(
        self, limit: float, allowed: Collection[str], original_names: Mapping[str, str]
    ) -> None:
        """Raise GateFailed if a column that is not allowed gives the label away."""
        above = self._above(min(limit, _SUSPECT_SKILL))
        suspects = [column for column in above if column.name not in allowed]
        if not suspects:
            return
        leak, *others = suspects
        if not is_leak(leak.precision, bad=self.bad, good=self.good, limit=limit):
            return
        listed = [
            f"{_quoted(other.name, original_names)} ({other.precision:.3f})"
            for other in others[:_MAX_NAMED]
        ]
        if len(others) > _MAX_NAMED:
            listed.append(f"and {len(others) - _MAX_NAMED} more")
        also = f" Other suspects: {', '.join(listed)}." if listed else ""
        raise GateFailed(
            f"Column {_quoted(leak.name, original_names)} gives the label away:"
            f" it {self._describe(leak)}.{also} If a column is filled in only once the outcome is"
            " known, add it to `columns.exclude`, and remove any aggregate of it. If it is known"
            " when a row is scored, add it to `columns.allow`."
        )

    def _above(self, minimum: float) -> list[UnivariateScore]:
        return [c for c in self.columns if skill(c.precision, self.base_rate) > minimum]

    def _describe(self, column: UnivariateScore) -> str:
        by_missing = column.missing_precision >= column.precision - 1e-3
        return (
            f"reaches an average precision of {column.precision:.3f}"
            f" {'just by where it is missing' if by_missing else 'alone'},"
            f" where guessing gives {self.base_rate:.3g}"
        )


def _quoted(name: str, original_names: Mapping[str, str] | None) -> str:
    return "The id" if name == names.ID else f'"{(original_names or {}).get(name, name)}"'
