"""The candidates that are computed with history: from a row alone, or from its entities' past."""

from dataclasses import dataclass, field

from fraud_spark.config.history import HistoryConfig
from fraud_spark.config.job import Config
from fraud_spark.config.periods import seconds
from fraud_spark.inference.bundle.history_plan import HistoryFeature, HistoryPlan, RowFeature
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import TIME

HOUR = "time__hour"
_SHORT_WINDOWS = ("1h", "6h")
_LAST_VALUES = 3
_NIGHT = f"hour({TIME}) NOT BETWEEN 6 AND 21"
_MAX_ENTITIES = 2
"""Only the first few get more history. Each pair's distinct counts cost a shuffle."""


@dataclass(frozen=True)
class Candidates:
    added: dict[str, list[str]] = field(default_factory=dict)
    """Groups of features that stand or fall together, by their title."""
    dates: dict[str, str] = field(default_factory=dict)
    """The date behind each feature that counts the days since one."""
    keys: list[str] = field(default_factory=list)
    """These stand for entities, and only code features may read them."""

    @property
    def names(self) -> list[str]:
        return [*(name for names in self.added.values() for name in names), *self.keys]


def with_candidates(
    plan: HistoryPlan | None, schema: InputSchema, config: Config
) -> tuple[HistoryPlan | None, Candidates]:
    """None of them lengthens the look-back."""
    plan = plan or HistoryPlan(lookback_micros=0, entity_features=(), calendar_features=())
    settings, excluded = config.history, set(map(schema.find, config.columns.exclude))
    taken, has_clock = {*plan.features, *schema.original_names}, schema.time_unit != "day"
    dates = [RowFeature(column=name, statistic="days_since") for name in schema.dates]
    amounts = [name for name in schema.numbers if name == schema.amount]
    cents = [RowFeature(column=name, statistic="cents") for name in amounts]
    entities = [
        name for name in schema.entities if not (schema.is_sensitive(name) or name in excluded)
    ]
    keys = [RowFeature(column=name, statistic="key") for name in entities]
    of_rows = [feature for feature in (*dates, *cents, *keys) if feature.name not in taken]
    of_entities = {
        title: [feature for feature in features if feature.name not in taken]
        for title, features in _of_entities(schema, settings, has_clock).items()
    }
    added = {f.phrase(schema.original_name): [f.name] for f in of_rows if f not in keys}
    added |= {title: [f.name for f in group] for title, group in of_entities.items() if group}
    is_open = settings.calendar is None and config.columns.features is None
    hours = [HOUR] if is_open and has_clock and schema.time not in {None, *excluded} else []
    if hours := [name for name in hours if name not in taken]:
        added["the hour of the day"] = hours
    update = {
        "row_features": tuple(of_rows),
        "calendar_features": (*plan.calendar_features, *hours),
        "entity_features": (*plan.entity_features, *(f for g in of_entities.values() for f in g)),
    }
    candidates = Candidates(
        added,
        {feature.name: feature.column for feature in of_rows if feature in dates},
        [feature.name for feature in of_rows if feature in keys],
    )
    return plan.model_copy(update=update).without(()), candidates


def dispensable(plan: HistoryPlan, settings: HistoryConfig) -> list[str]:
    """The built-in history that a table may be better without, where an entity is a crowd and not
    a customer. Labels and the count that shows an entity's absence stay."""
    count = "count", settings.windows[-1], None
    return [
        feature.name
        for feature in plan.entity_features
        if not (feature.alias or feature.matches or feature.uses_labels)
        and len(feature.entities) == 1
        if (feature.statistic, feature.window, feature.condition) != count
    ]


def _of_entities(
    schema: InputSchema, settings: HistoryConfig, has_clock: bool
) -> dict[str, list[HistoryFeature]]:
    shortest, longest = settings.windows[0], settings.windows[-1]
    windows = [w for w in _SHORT_WINDOWS if has_clock and seconds(w) < seconds(shortest)]
    entities, groups = schema.entities[:_MAX_ENTITIES], {}
    statistics = ("count", "sum", "max") if schema.amount else ("count",)
    for entity in entities:
        groups[f"short windows and last amounts of {schema.original_name(entity)}"] = [
            *(
                HistoryFeature(entities=(entity,), statistic=statistic, window=window)
                for statistic in statistics
                for window in windows
            ),
            *(
                HistoryFeature(entities=(entity,), statistic="last", n=n + 1)
                for n in range(_LAST_VALUES if schema.amount else 0)
            ),
        ]
    for entity in entities[:1] if has_clock else ():
        groups[f"night-time events of {schema.original_name(entity)}"] = [
            HistoryFeature(
                entities=(entity,),
                statistic=statistic,
                window=shortest,
                condition=_NIGHT,
                where="the hour is 22 to 5",
                qualifier="night",
            )
            for statistic in statistics
        ]
    if len(entities) == 2:
        groups[f"distinct counts between {' and '.join(map(schema.original_name, entities))}"] = [
            HistoryFeature(entities=(entity,), statistic="distinct", of=other, window=window)
            for entity, other in (entities, entities[::-1])
            for window in dict.fromkeys((shortest, longest))
        ]
    return groups
