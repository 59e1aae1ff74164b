"""The history features that a model was trained with, and their names in words."""

import re
from collections.abc import Callable, Collection
from typing import Literal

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
_NTH = {1: "previous", 2: "second last", 3: "third last"}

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
    "sum": "this {entity}'s {window} total {of}",
    "mean": "this {entity}'s {window} mean {of}",
    "max": "this {entity}'s {window} largest {of}",
    "min": "this {entity}'s {window} smallest {of}",
    "std": "this {entity}'s {window} standard deviation of {of}",
    "distinct": "this {entity}'s {window} number of distinct {of} values",
    "last": "this {entity}'s {nth} {of}",
    "amount_to_mean": "{of} against this {entity}'s {window} mean",
    "max_to_mean": "this {entity}'s {window} largest {of} against its usual {of}",
    "days_since_last": "days since this {entity}'s last event",
    "days_since_first": "days since this {entity}'s first event in the look-back",
    "meetings": "number of earlier events between this {entity}",
}
"""For each statistic that features/history/statistics.py defines."""
ZERO_WITHOUT_EVENTS = ("count", "sum", "distinct")
_ROW_PHRASES = {
    "days_since": "days since {}",
    "cents": "the fraction of {} in cents",
    "key": "{}, by how often it occurs",
}
CALENDAR_PHRASES = {
    "time__hour": "hour of the day",
    "time__weekday": "day of the week (Monday is 0)",
}


class HistoryFeature(BaseModel, frozen=True):
    """A statistic of the events that share a row's key, in a window or else the whole look-back."""

    entities: tuple[str, ...]
    """The row's key."""
    statistic: str
    window: str | None = None
    of: str | None = None
    """The events' column. None is the amount."""
    n: int = 1
    """Which `last` value, counting back."""
    matches: tuple[str, ...] = ()
    """The events' key, where that is other columns than the row's."""
    table: str | None = None
    """The events table. None is the input."""
    delay: str | None = None
    """How late that table's events arrive."""
    condition: str | None = None
    """SQL, for the events that count."""
    where: str | None = None
    """That condition as the user wrote it."""
    alias: str | None = None
    """The user's name for it."""
    wording: str | None = None
    """The user's phrase for it."""
    qualifier: str | None = None
    """A word for the condition of a built-in one, in its name."""

    @property
    def name(self) -> str:
        role = [f"as_{'_'.join(self.matches)}"] if self.matches else []
        nth = str(self.n) * (self.statistic == "last")
        parts = [self.qualifier, self.statistic, nth, self.of, self.window]
        return self.alias or "__".join((*self.entities, *role, "_".join(filter(None, parts))))

    @property
    def window_micros(self) -> int | None:
        return seconds(self.window) * SECOND if self.window else None

    @property
    def delay_micros(self) -> int:
        return seconds(self.delay) * SECOND if self.delay else 0

    @property
    def uses_labels(self) -> bool:
        return self.statistic in LABEL_PHRASES

    def phrase(self, noun: Callable[[str], str] = str) -> str:
        """`noun` says what a column is called."""
        template = PHRASES[self.statistic].replace("{window} ", "{window} " * bool(self.window))
        phrase = template.format(
            entity=" and ".join(map(noun, self.entities)),
            window=re.sub("[a-z]+", lambda unit: f"-{_UNITS[unit[0]]}", self.window or ""),
            of=noun(self.of) if self.of else "amount",
            nth=_NTH.get(self.n, f"{self.n}th last"),
        )
        role = " and ".join(map(noun, self.matches))
        clauses = {"as": role, "in": self.table, "where": self.where}
        narrowed = "".join(f" {word} {text}" for word, text in clauses.items() if text)
        return self.wording or phrase + narrowed


class RowFeature(BaseModel, frozen=True):
    """Of one column of the row itself. A `key` is a short hash, by which code features look an
    entity up. No predictor sees it."""

    column: str
    statistic: Literal["days_since", "cents", "key"]

    @property
    def name(self) -> str:
        return f"{self.column}__{self.statistic}"

    def phrase(self, noun: Callable[[str], str] = str) -> str:
        return _ROW_PHRASES[self.statistic].format(noun(self.column))


class HistoryPlan(BaseModel, frozen=True):
    """Saved with a model. It lists each feature, so a change of defaults leaves the model alone."""

    lookback_micros: int
    """How far back the input is read."""
    entity_features: tuple[HistoryFeature, ...]
    calendar_features: tuple[str, ...]
    row_features: tuple[RowFeature, ...] = ()
    label_wait_seconds: int | None = None
    """Set where training took the wait for a label as this length, and not by the calendar."""
    usual_wait_micros: int | None = None
    no_entity: tuple[str, ...] = ()
    """The placeholders that are no value of a declared aggregate's key, as of any entity."""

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
        of_entities = (feature.name for feature in self.entity_features)
        return [*of_entities, *self.calendar_features, *(f.name for f in self.row_features)]

    def without(self, names: Collection[str]) -> "HistoryPlan | None":
        """None where no feature is left."""
        update = {
            "entity_features": tuple(f for f in self.entity_features if f.name not in names),
            "calendar_features": tuple(n for n in self.calendar_features if n not in names),
            "row_features": tuple(f for f in self.row_features if f.name not in names),
        }
        return self.model_copy(update=update) if any(update.values()) else None

    @property
    def uses_labels(self) -> bool:
        return any(feature.uses_labels for feature in self.entity_features)

    @property
    def declared(self) -> list[HistoryFeature]:
        return [feature for feature in self.entity_features if feature.alias]

    @property
    def columns(self) -> list[str]:
        """Those of the input that are a key or a value, apart from the amount."""
        keys = (name for feature in self.entity_features for name in feature.entities)
        own = (name for f in self.entity_features if not f.table for name in (*f.matches, f.of))
        return list(dict.fromkeys(filter(None, [*keys, *own])))

    @property
    def tables(self) -> list[str]:
        """The events tables that it reads."""
        return sorted({feature.table for feature in self.entity_features if feature.table})

    @property
    def of_events(self) -> "HistoryPlan":
        """The part that reads events tables, and so needs no other rows of the input."""
        features = tuple(feature for feature in self.entity_features if feature.table)
        none = {"calendar_features": (), "row_features": (), "lookback_micros": 0}
        return self.model_copy(update={"entity_features": features, **none})

    @property
    def of_input(self) -> "HistoryPlan":
        """The rest."""
        features = tuple(feature for feature in self.entity_features if not feature.table)
        return self.model_copy(update={"entity_features": features})

    @property
    def longest_window_micros(self) -> int:
        """That of an events table may be longer than the look-back."""
        return max([self.lookback_micros, *(f.window_micros or 0 for f in self.entity_features)])

    @property
    def usual_wait(self) -> int:
        """After how long most events are known to be good. No value depends on it, only speed."""
        if self.usual_wait_micros is not None:
            return self.usual_wait_micros
        windows = (feature.window_micros or 0 for feature in self.entity_features)
        return max(0, self.lookback_micros - max(1, *windows))

    def describe(self, feature: str, noun: Callable[[str], str] = str) -> str:
        """A noun phrase for an analyst."""
        if feature in self.calendar_features:
            return CALENDAR_PHRASES[feature]
        phrases = {f.name: f.phrase for f in self.entity_features}
        return (phrases | {f.name: f.phrase for f in self.row_features})[feature](noun)
