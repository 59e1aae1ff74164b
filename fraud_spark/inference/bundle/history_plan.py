"""The history features that a model was trained with, and their names in words."""

import re

from pydantic import BaseModel, model_validator

from fraud_spark.config.periods import seconds
from fraud_spark.errors import BadInput

SECOND = 1_000_000
_UNITS = {
    "s": "second",
    "min": "minute",
    "h": "hour",
    "d": "day",
    "w": "week",
    "m": "month",
    "y": "year",
}

LABEL_PHRASES = {
    "amount_to_good_mean": "amount against this {entity}'s mean of known good events",
    "fraud_count": "this {entity}'s {window} number of newly known frauds",
    "fraud_rate": "this {entity}'s {window} fraud rate among newly known labels",
    "days_since_first_fraud": "days since this {entity}'s first known fraud in the look-back",
    "days_since_last_fraud": "days since this {entity}'s last known fraud",
    "days_since_last_good": "days since this {entity}'s last known good event",
    "days_of_fraud_run": "days for which this {entity}'s known events have all been frauds",
    "fraud_mean_to_good_mean": (
        "this {entity}'s mean amount of known frauds against that of known good events"
    ),
}
PHRASES = LABEL_PHRASES | {
    "count": "this {entity}'s {window} number of events",
    "sum": "this {entity}'s {window} total amount",
    "mean": "this {entity}'s {window} mean amount",
    "max": "this {entity}'s {window} largest amount",
    "amount_to_mean": "amount against this {entity}'s {window} mean",
    "max_to_mean": "this {entity}'s {window} largest amount against its usual amount",
    "days_since_last": "days since this {entity}'s last event",
    "days_since_first": "days since this {entity}'s first event in the look-back",
    "meetings": "number of earlier events between this {entity}",
}
"""For each statistic that features/history/statistics.py defines."""
CALENDAR_PHRASES = {
    "time__hour": "hour of the day",
    "time__weekday": "day of the week (Monday is 0)",
}


class HistoryFeature(BaseModel, frozen=True):
    """A statistic of one entity, or of a pair, over a window or else the whole look-back."""

    entities: tuple[str, ...]
    statistic: str
    window: str | None = None

    @property
    def name(self) -> str:
        suffix = f"_{self.window}" if self.window else ""
        return "__".join((*self.entities, self.statistic + suffix))

    @property
    def window_micros(self) -> int | None:
        return seconds(self.window) * SECOND if self.window else None

    @property
    def uses_labels(self) -> bool:
        return self.statistic in LABEL_PHRASES

    @property
    def phrase(self) -> str:
        window = re.sub("[a-z]+", lambda unit: f"-{_UNITS[unit[0]]}", self.window or "")
        entity = " and ".join(self.entities)
        return PHRASES[self.statistic].format(entity=entity, window=window)


class HistoryPlan(BaseModel, frozen=True):
    """Saved with a model. It lists each feature, so a change of defaults leaves the model alone."""

    lookback_micros: int
    entity_features: tuple[HistoryFeature, ...]
    calendar_features: tuple[str, ...]
    label_wait_seconds: int | None = None
    """Set where training took the wait for a label as this length, and not by the calendar."""

    @model_validator(mode="after")
    def _known_to_this_release(self) -> "HistoryPlan":
        unknown = [f.name for f in self.entity_features if f.statistic not in PHRASES]
        unknown += [name for name in self.calendar_features if name not in CALENDAR_PHRASES]
        if unknown:
            raise BadInput(
                f'The model uses the history feature "{unknown[0]}", which this release cannot '
                "build. Upgrade fraud-spark, or train the model again."
            )
        return self

    @property
    def features(self) -> list[str]:
        return [*(feature.name for feature in self.entity_features), *self.calendar_features]

    @property
    def uses_labels(self) -> bool:
        return any(feature.uses_labels for feature in self.entity_features)

    def describe(self, feature: str) -> str:
        """A noun phrase for an analyst."""
        if feature in self.calendar_features:
            return CALENDAR_PHRASES[feature]
        return {f.name: f for f in self.entity_features}[feature].phrase
