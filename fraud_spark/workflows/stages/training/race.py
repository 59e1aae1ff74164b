"""Runs the race, and leaves the rows, the features and the models as it has chosen them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.folds import OUT_OF_FOLD_BELOW
from fraud_spark.evaluation.leakage.dates import date_leak
from fraud_spark.features.automatic.candidates import dispensable
from fraud_spark.features.automatic.code_candidates import code_candidates
from fraud_spark.features.automatic.code_tables import CodePlan
from fraud_spark.inference.transforms.codes import CodeFeature
from fraud_spark.models.learners.supervised.xgboost import MANY_ROWS, SHALLOW, XGBoost
from fraud_spark.models.training.fit import with_label_slices
from fraud_spark.models.training.specs import ModelSpec, ModelSpecs
from fraud_spark.models.tuning.race import Entrant, Outcome, Race, describe, for_features
from fraud_spark.models.tuning.race_sample import RaceRows, first_fitting
from fraud_spark.names import LABEL, PART
from fraud_spark.runtime.jvm import cores
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.training.rows import TrainingRows

MIN_EVENTS = 10
"""On each side of each fold."""
_LESS_HISTORY = "entity history cut to counts and known labels"
_UNCONFIRMED = "a date, which validation rows found no use for"
_UNTRIED = "a date, which there are too few events to try"
_FEWEST_OF_MAJORITY, _MAJORITY_PER_EVENT = 100_000, 8
_LEAST_SHARE, _WORTHWHILE_SHARE = 0.3, 0.7


@dataclass(frozen=True)
class RaceResult:
    sampled: int = 0
    outcomes: Sequence[Outcome] = ()
    codes: CodePlan = field(default_factory=CodePlan)
    params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What was found for each model."""
    dropped: Sequence[str] = ()
    """The default models that are not worth fitting."""
    unused: Sequence[str] = ()
    """The columns of the rows that are no model's inputs."""

    def summary(self) -> str:
        tried = [outcome for outcome in self.outcomes if outcome.question == "features"]
        kept = "; ".join(outcome.title for outcome in tried if outcome.chosen) or "none"
        parts = [f"Of {len(tried)} groups of features, kept: {kept}"] if tried else []
        parts += [f'"{n}" gets {describe(p) or "its defaults"}' for n, p in self.params.items()]
        if self.dropped:
            parts.append(f"Too far behind to be fitted: {', '.join(self.dropped)}")
        return f"Tried on a sample of {self.sampled:,} rows. {'. '.join(parts)}."


def run_race(
    job: Job, models: ModelSpecs, data: TrainingRows
) -> tuple[ModelSpecs, TrainingRows, RaceResult]:
    config, split = job.config, data.split
    train = with_label_slices(data.rows.where(F.col(PART) == "train"), split, config)
    rows = RaceRows(train, split, config.seed)
    drawn = rows.draw()
    leaks = _leaking_dates(job, data, drawn)
    result = _race(job, models, data, rows, drawn, leaks)
    if result.sampled:
        job.note(result.summary())
    dates, unused = data.features.candidates.dates, _UNCONFIRMED if result.sampled else _UNTRIED
    left_out = {dates[name]: leaks.get(name, unused) for name in dates if name in result.unused}
    for reason in dict.fromkeys(left_out.values()):
        listed = (data.features.schema.original_name(n) for n in left_out if left_out[n] == reason)
        job.note(f"Left out ({reason}): {', '.join(listed)}.")
    specs = [
        _tuned(spec, result.params) for spec in models.specs if spec.name not in result.dropped
    ]
    names = [name for name in models.names if name not in result.dropped]
    data = data.as_raced(result.unused, left_out, result.codes)
    return replace(models, specs=specs, names=names), data, result


def _race(
    job: Job,
    models: ModelSpecs,
    data: TrainingRows,
    rows: RaceRows,
    drawn: pa.RecordBatch,
    leaks: Mapping[str, str],
) -> RaceResult:
    config, features, candidates = job.config, data.features, data.features.candidates
    history = features.history.features if features.history else []
    rates = [CodeFeature(statistic="rate", codes=(name,)) for name in features.schema.categories]
    columns = [
        name for name in (*features.schema.numbers, *history) if name not in candidates.names
    ]
    columns += [feature.name for feature in rates]
    codes = _code_groups(job, models, data, drawn)
    sample = rows.sample(drawn, CodePlan((*rates, *(f for g in codes.values() for f in g))))
    if sample.events < MIN_EVENTS:
        return RaceResult(unused=candidates.names)

    race = Race(sample, config.seed, cores())
    learners = {
        spec.name: spec.learner
        for spec in models.specs
        if spec.name in config.raced_models and isinstance(spec.learner, XGBoost)
    }
    size, first = _fitted_size(data), next(iter(learners.values()))
    job.set_detail("features")
    added = {title: [feature.name for feature in group] for title, group in codes.items()}
    # Where times are whole days, an hour's window is the day's under another name.
    seen = {_cells(drawn[name]) for name in columns if name in drawn.schema.names}
    for title, names in candidates.added.items():
        new = [n for n in names if _cells(drawn[n]) not in seen and len(drawn[n].unique()) > 1]
        if new and not leaks.keys() & names:
            added[title] = new
    params = for_features(first.tree_params(size, len(columns)), first.given, len(columns))
    chosen = race.add_features(Entrant(columns, params), added)
    columns += [name for title in chosen for name in added[title]]
    spare = [name for name in _dispensable(job, data) if name in columns]
    if spare and race.remove_features(Entrant(columns, params), _LESS_HISTORY, spare):
        columns = [name for name in columns if name not in spare]
        gone = [title for title in chosen if added[title][0] in spare]
        race.outcomes = [replace(o, chosen=False) if o.title in gone else o for o in race.outcomes]

    found, dropped = {}, []
    for name, learner in learners.items():
        job.set_detail(name)
        plain = Entrant(columns, learner.tree_params(size, len(columns)))
        params, fit = race.choose_params(plain, learner.given)
        found[name] = params | _thinning(params, learner, size)
        if config.has_default_models:
            dropped = race.hopeless(columns, fit, models.names)
    kept = tuple(feature for title in chosen for feature in codes.get(title, ()))
    keys = tuple(name for name in candidates.keys if name in CodePlan(kept).inputs)
    unused = [name for name in history if name not in (*columns, *keys)]
    return RaceResult(drawn.num_rows, race.outcomes, CodePlan(kept, keys), found, dropped, unused)


def _cells(column: pa.Array) -> int:
    return hash(column.to_numpy(zero_copy_only=False).tobytes())


def _code_groups(
    job: Job, models: ModelSpecs, data: TrainingRows, drawn: pa.RecordBatch
) -> dict[str, list[CodeFeature]]:
    """Every model gets the same inputs, and a detector must get none that labels went into."""
    if not job.config.automatic_features or any(s.learner.is_detector for s in models.specs):
        return {}
    # An entity's count includes its later rows, and a card that is closed after a fraud has few.
    # Only validation rows that come after all the counted ones can show whether it holds up.
    schema, keys = (
        data.features.schema,
        () if data.split.out_of_fold else data.features.candidates.keys,
    )
    amount = schema.amount if schema.amount in schema.numbers else None
    groups = code_candidates(first_fitting(drawn), schema.numbers, schema.categories, keys, amount)
    taken = set(data.rows.columns)
    groups = {title: [f for f in group if f.name not in taken] for title, group in groups.items()}
    return {title: group for title, group in groups.items() if group}


def _leaking_dates(job: Job, data: TrainingRows, drawn: pa.RecordBatch) -> dict[str, str]:
    """Why each feature of a date must not be used, if it must not."""
    config, schema = job.config, data.features.schema
    allowed, label = set(map(schema.find, config.columns.allow)), drawn[LABEL].to_numpy()
    limit, size = config.gates.max_column_precision, data.split.train
    reasons = {
        name: date_leak(drawn[name], label.astype(np.int32), size, limit, config.seed)
        for name, date in data.features.candidates.dates.items()
        if date not in allowed
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _dispensable(job: Job, data: TrainingRows) -> list[str]:
    """Not where the user has shaped the history, or has a model that might name its features."""
    config, history = job.config, data.features.history
    is_open = config.has_default_models or len(config.raced_models) == len(config.models)
    is_open &= config.automatic_features and "windows" not in config.history.model_fields_set
    return dispensable(history, config.history) if history and is_open else []


def _fitted_size(data: TrainingRows) -> ClassCounts:
    size = data.split.each_fold()[-1].fitted
    return ClassCounts(max(min(size.rows, data.most_rows), size.bad), size.bad)


def _thinning(params: Mapping[str, Any], learner: XGBoost, size: ClassCounts) -> dict[str, float]:
    """The race and the refit are paid for with fewer rows of the commoner class, which each tell
    little where the rarer one has many."""
    enough = max(_FEWEST_OF_MAJORITY, _MAJORITY_PER_EVENT * size.minority)
    share = max(_LEAST_SHARE, round(enough / max(1, size.rows - size.minority), 1))
    if share > _WORTHWHILE_SHARE or size.minority < OUT_OF_FOLD_BELOW or learner.majority_share:
        return {}
    # Fewer rows would lower the rate and double the rounds, which only deep trees repay.
    plain = learner.tree_params(size, 1)
    is_deep = params.get("max_depth", plain["max_depth"]) > SHALLOW
    keeps_rate = not (is_deep or learner.learning_rate) and size.rows >= MANY_ROWS
    return {"majority_share": share} | (
        {"learning_rate": plain["learning_rate"]} if keeps_rate else {}
    )


def _tuned(spec: ModelSpec, params: Mapping[str, Mapping[str, Any]]) -> ModelSpec:
    return replace(spec, learner=spec.learner.model_copy(update=params.get(spec.name, {})))
