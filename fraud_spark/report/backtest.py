"""What a backtest found, and the answer that it gives to how often one should retrain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.evaluation.backtest.ageing import (
    AgeEffect,
    ByAge,
    age_effects,
    first_clear_loss,
    is_loss,
)
from fraud_spark.evaluation.backtest.evaluate import NEVER_RETRAINED, RETRAINED
from fraud_spark.evaluation.backtest.schedule import BacktestPeriod, Schedule
from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.inference.pipeline import PipelineModel

_WORDS = {"log_loss": "log loss", "average_precision": "average precision", "roc_auc": "ROC AUC"}


@dataclass(frozen=True)
class PeriodModel:
    """The model that was chosen for a period."""

    period: BacktestPeriod
    name: str
    pipeline: PipelineModel
    threshold: float
    trained_on: ClassCounts
    cautions: Sequence[str]


@dataclass(frozen=True)
class BacktestResult:
    schedule: Schedule
    models: Sequence[PeriodModel]
    evaluations: Sequence[Evaluation]
    by_age: ByAge
    metric: str
    """The one that chooses models, and so decides the answer."""

    def metrics(self, model: str) -> dict[str, Mapping[str, Metric]]:
        """By period in their order, and then pooled."""
        whole = (e for e in self.evaluations if (e.key["model"], e.key["segment"]) == (model, ALL))
        found = {evaluation.key["period"]: evaluation.metrics for evaluation in whole}
        return {name: found[name] for name in (*(m.period.name for m in self.models), ALL)}

    def answer(self) -> list[str]:
        effects = age_effects(self.by_age, self.metric)
        return [retraining_advice(effects, self.schedule), *self._against_never()]

    def _against_never(self) -> list[str]:
        new, old = (self.metrics(model)[ALL] for model in (RETRAINED, NEVER_RETRAINED))
        difference = old.get(f"{self.metric}_vs_{RETRAINED}")
        if difference is None or difference.low is None or difference.high is None:
            return []
        verdict = "within chance"
        if not difference.low <= 0 <= difference.high:
            better = "the retrained models" if is_loss(self.metric, difference) else "the first one"
            verdict = f"in favour of {better}, beyond the chance in these rows"
        return [
            f"Over all periods, {_WORDS[self.metric]} is {new[self.metric].value:.4f} with "
            f"retraining and {old[self.metric].value:.4f} if the first model is kept. The "
            f"difference, {_change(difference)}, is {verdict}."
        ]


def retraining_advice(effects: Sequence[AgeEffect], schedule: Schedule) -> str:
    judged = [effect for effect in effects if len(effect.by_period) > 1]
    if not judged:
        return (
            "There are too few periods to tell how often to retrain. That takes three or more "
            "with both classes: start earlier, or shorten --every."
        )
    words = _WORDS[judged[0].metric]
    if loss := first_clear_loss(effects):
        harmless = max((effect.age for effect in judged if effect.age < loss.age), default=0)
        younger = (
            "Younger models show no clear loss."
            if harmless
            else "A shorter --every would show whether retraining more often gains still more."
        )
        return (
            f"Retrain at least every {schedule.length(harmless + 1).removeprefix('1 ')}. Keeping a "
            f"model {schedule.length(loss.age)} longer changes {words} by {_change(loss.mean)}, "
            f"which is a loss beyond chance. {younger}"
        )
    # The oldest ages rest on the fewest periods, and their intervals say next to nothing.
    shown = judged[(len(judged) - 1) // 2]
    return (
        "These periods do not point to a schedule: no steady loss with age is beyond chance, for "
        f"models kept up to {schedule.length(judged[-1].age)} longer. Keeping one "
        f"{schedule.length(shown.age)} longer changes {words} by {_change(shown.mean)}. A loss "
        "within that range could be hidden, so retrain when `evaluate` shows a fall, or test more "
        "periods."
    )


def _change(difference: Metric) -> str:
    return f"{difference.value:+.4f} ({difference.low:+.4f} to {difference.high:+.4f})"
