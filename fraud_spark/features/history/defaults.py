"""The history features that a table gets by default."""

from collections.abc import Iterable, Sequence
from itertools import combinations, permutations

from fraud_spark.config.history import HistoryConfig
from fraud_spark.config.periods import seconds
from fraud_spark.errors import BadInput
from fraud_spark.features.history.statistics import STATISTICS
from fraud_spark.inference.bundle.history_plan import (
    CALENDAR_PHRASES,
    SECOND,
    HistoryFeature,
    HistoryPlan,
)

_LONGEST_LOOKBACK = "100y"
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


def plan_history(
    settings: HistoryConfig,
    *,
    entities: list[str],
    has_amount: bool,
    label_wait_seconds: int | None,
    same_entities: Sequence[Sequence[str]] = (),
    declared: Sequence[HistoryFeature] = (),
    no_entity: Sequence[str] = (),
) -> HistoryPlan | None:
    """The default features that the columns allow and the declared ones, or None for none."""
    calendar = bool(entities) if settings.calendar is None else settings.calendar
    if not (entities or calendar or declared):
        return None
    entities = list(dict.fromkeys(entities))
    candidates = [feature for entity in entities for feature in _of(entity, settings.windows)]
    candidates += [
        HistoryFeature(entities=pair, statistic="meetings") for pair in _pairs(entities, settings)
    ]
    roles = (pair for group in same_entities for pair in permutations(group, 2))
    candidates += [feature for pair in roles for feature in _in_role(*pair, settings.windows)]
    features = tuple(
        feature
        for feature in candidates
        if has_amount or not STATISTICS[feature.statistic].reads_values
        if label_wait_seconds is not None or not feature.uses_labels
    )
    waits = [("history.windows", settings.windows[-1], label_wait_seconds or 0)] * bool(entities)
    lengths = [_lookback(*wait) for wait in waits]
    for feature in declared:
        length = _lookback(f"history.aggregates.{feature.name}", str(feature.window), 0)
        lengths += [] if feature.table else [length]
    return HistoryPlan(
        lookback_micros=max(lengths, default=0),
        entity_features=(*features, *declared),
        # A column's own parser has settled whether NA is a value of it.
        no_entity=tuple(word for word in no_entity if declared and word != "na"),
        calendar_features=tuple(CALENDAR_PHRASES) if calendar else (),
        usual_wait_micros=(label_wait_seconds or 0) * SECOND,
    )


def _of(entity: str, windows: list[str]) -> list[HistoryFeature]:
    choices: list[tuple[tuple[str, ...], Iterable[str | None]]] = [
        (_EVERY_WINDOW, windows),
        (_SHORTER_WINDOWS, windows[:-1]),
        (_LONGEST_WINDOW, windows[-1:]),
        (_WHOLE_LOOKBACK, [None]),
    ]
    return [
        HistoryFeature(entities=(entity,), statistic=statistic, window=window)
        for statistics, over in choices
        for statistic in statistics
        for window in over
    ]


def _in_role(entity: str, role: str, windows: list[str]) -> list[HistoryFeature]:
    """What a sender has received, say."""
    chosen: list[tuple[str, str | None]] = [(s, w) for s in ("count", "sum") for w in windows]
    chosen += [("days_since_last", None), ("fraud_count", windows[-1])]
    return [
        HistoryFeature(entities=(entity,), matches=(role,), statistic=statistic, window=window)
        for statistic, window in chosen
    ]


def _pairs(entities: list[str], settings: HistoryConfig) -> list[tuple[str, str]]:
    pairs = list(combinations(entities, 2))
    return {"all": pairs, "first": pairs[: len(entities) - 1], "none": []}[settings.pairs]


def _lookback(setting: str, longest_window: str, label_wait_seconds: int) -> int:
    """The longest window of labels reaches back by its own length and the wait for a label."""
    length = seconds(longest_window) + label_wait_seconds
    if length > seconds(_LONGEST_LOOKBACK):
        raise BadInput(
            f"{setting}: {longest_window} and the wait for labels come to "
            f"{length / seconds('1y'):,.1f} years. Keep them within {_LONGEST_LOOKBACK}."
        )
    return length * SECOND
