"""What a model loses with age, against one that was trained just before the same period."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev

from scipy.special import stdtrit

from fraud_spark.evaluation.metrics.intervals import TAILS
from fraud_spark.evaluation.metrics.ranking import Metric, as_loss

AGES = (1, 2, 3, 4, 6, 9, 12, 18, 26, 39, 52)
"""In periods. With every age, the work would grow with the square of their number."""
ByAge = Mapping[tuple[str, int], Mapping[str, Metric]]
"""Metrics by the period scored and the model's age. The period's own model has age 0."""


@dataclass(frozen=True)
class AgeEffect:
    """The older model minus the new one, in one metric."""

    metric: str
    age: int
    by_period: dict[str, float]

    @property
    def mean(self) -> Metric:
        """Student's interval over the periods. One over rows would miss the chance in training."""
        values = list(self.by_period.values())
        mean, size = fmean(values), len(values)
        if size < 2:
            return Metric(mean)
        reach = float(stdtrit(size - 1, TAILS[1])) * stdev(values) / sqrt(size)
        return Metric(mean, mean - reach, mean + reach)

    @property
    def worst_period(self) -> str:
        return max(self.by_period, key=lambda period: as_loss(self.metric, self.by_period[period]))


def age_effects(by_age: ByAge, metric: str) -> list[AgeEffect]:
    """Youngest first. A period in which the metric is undefined does not count."""
    changes: dict[int, dict[str, float]] = {}
    for (period, age), metrics in by_age.items():
        old, new = metrics[metric].value, by_age[period, 0][metric].value
        if age and old is not None and new is not None:
            changes.setdefault(age, {})[period] = old - new
    return [AgeEffect(metric, age, changes[age]) for age in sorted(changes)]


def is_loss(metric: str, difference: Metric) -> bool:
    """Whether the whole interval is on the worse side of zero."""
    return all(
        end is not None and as_loss(metric, end) > 0 for end in (difference.low, difference.high)
    )


def first_clear_loss(effects: Sequence[AgeEffect]) -> AgeEffect | None:
    """One of many intervals may miss zero by chance, so older models must be worse as well."""
    for position, effect in enumerate(effects):
        older = (e.mean.value or 0 for e in effects[position:] if len(e.by_period) > 1)
        if is_loss(effect.metric, effect.mean) and all(
            as_loss(effect.metric, change) > 0 for change in older
        ):
            return effect
    return None
