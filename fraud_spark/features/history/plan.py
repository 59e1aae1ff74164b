"""The list of features that a model was trained with, and the default list."""

import re
from collections.abc import Iterable
from itertools import combinations

from pydantic import BaseModel, ConfigDict, model_validator

from fraud_spark.config.history import History
from fraud_spark.config.periods import seconds
from fraud_spark.errors import BadInput
from fraud_spark.features.history.calendar import CALENDAR
from fraud_spark.features.history.statistics import STATISTICS

_SECOND = 1_000_000
_LONGEST_LOOKBACK = "100y"
_UNITS = {
    "s": "second",
    "min": "minute",
    "h": "hour",
    "d": "day",
    "w": "week",
    "m": "month",
    "y": "year",
}
_EVERY_WINDOW = ("count", "sum", "mean", "max", "fraud_count", "fraud_rate")
_SHORTER_WINDOWS = ("max_to_mean",)
_LONGEST_WINDOW = ("amount_to_mean",)
_WHOLE_LOOKBACK = (
    "amount_to_good_mean",
    "days_since_last",
    "days_since_first",
    "days_since_first_fraud",
    "days_since_last_fraud",
    "days_since_last_good",
    "days_of_fraud_run",
    "fraud_mean_to_good_mean",
)


class Feature(BaseModel):
    """A statistic of one entity, or of a pair, over a window or else the whole look-back."""

    model_config = ConfigDict(frozen=True)

    entities: tuple[str, ...]
    statistic: str
    window: str | None = None

    @property
    def name(self) -> str:
        suffix = f"_{self.window}" if self.window else ""
        return "__".join((*self.entities, self.statistic + suffix))

    @property
    def window_micros(self) -> int | None:
        return seconds(self.window) * _SECOND if self.window else None

    @property
    def phrase(self) -> str:
        window = re.sub("[a-z]+", lambda unit: f"-{_UNITS[unit[0]]}", self.window or "")
        entity = " and ".join(self.entities)
        return STATISTICS[self.statistic].phrase.format(entity=entity, window=window)


class HistoryPlan(BaseModel):
    """Saved with a model. It lists each feature, so a change of defaults leaves the model alone."""

    model_config = ConfigDict(frozen=True)

    lookback_micros: int
    entity_features: tuple[Feature, ...]
    calendar_features: tuple[str, ...]
    label_wait_seconds: int | None = None
    """Set where training took the wait for a label as this length, and not by the calendar."""

    @model_validator(mode="after")
    def _known_to_this_release(self) -> "HistoryPlan":
        unknown = [each.name for each in self.entity_features if each.statistic not in STATISTICS]
        unknown += [name for name in self.calendar_features if name not in CALENDAR]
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
        return any(STATISTICS[feature.statistic].uses_labels for feature in self.entity_features)

    def describe(self, feature: str) -> str:
        """A noun phrase for an analyst."""
        if feature in self.calendar_features:
            return CALENDAR[feature].phrase
        return {each.name: each for each in self.entity_features}[feature].phrase


def plan_history(
    settings: History, *, entities: list[str], has_amount: bool, label_wait_seconds: int | None
) -> HistoryPlan | None:
    """The default features that the table's columns allow, or None where there are none."""
    calendar = bool(entities) if settings.calendar is None else settings.calendar
    if not entities and not calendar:
        return None
    entities = list(dict.fromkeys(entities))
    candidates = [feature for entity in entities for feature in _of(entity, settings.windows)]
    candidates += [
        Feature(entities=pair, statistic="meetings") for pair in _pairs(entities, settings)
    ]
    features = tuple(
        feature
        for feature in candidates
        if has_amount or not STATISTICS[feature.statistic].uses_amount
        if label_wait_seconds is not None or not STATISTICS[feature.statistic].uses_labels
    )
    return HistoryPlan(
        lookback_micros=_lookback(settings.windows[-1], label_wait_seconds or 0) if entities else 0,
        entity_features=features,
        calendar_features=tuple(CALENDAR) if calendar else (),
    )


def _of(entity: str, windows: list[str]) -> list[Feature]:
    choices: list[tuple[tuple[str, ...], Iterable[str | None]]] = [
        (_EVERY_WINDOW, windows),
        (_SHORTER_WINDOWS, windows[:-1]),
        (_LONGEST_WINDOW, windows[-1:]),
        (_WHOLE_LOOKBACK, [None]),
    ]
    return [
        Feature(entities=(entity,), statistic=statistic, window=window)
        for statistics, over in choices
        for statistic in statistics
        for window in over
    ]


def _pairs(entities: list[str], settings: History) -> list[tuple[str, str]]:
    pairs = list(combinations(entities, 2))
    return {"all": pairs, "first": pairs[: len(entities) - 1], "none": []}[settings.pairs]


def _lookback(longest_window: str, label_wait_seconds: int) -> int:
    """The longest window of labels reaches back by its own length and the wait for a label."""
    length = seconds(longest_window) + label_wait_seconds
    if length > seconds(_LONGEST_LOOKBACK):
        raise BadInput(
            f"history.windows: {longest_window} and the wait for labels come to "
            f"{length / seconds('1y'):,.1f} years. Keep them within {_LONGEST_LOOKBACK}."
        )
    return length * _SECOND
