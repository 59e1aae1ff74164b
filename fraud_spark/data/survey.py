"""Looks at a table for the first time: which profile it is, or what its columns may be for."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.periods import TimeUnit
from fraud_spark.config.table import Columns, Input, Kind
from fraud_spark.data import barring, headers, ids, kinds, label_values, sensitive, texts
from fraud_spark.data.guesses import Guesser
from fraud_spark.data.parsing import Parser, instant
from fraud_spark.data.profile import Profile
from fraud_spark.data.profiles import profile_named, recognised, same_name
from fraud_spark.data.sample import Sample, take_sample, with_rare_values
from fraud_spark.data.scan import Scan, reading
from fraud_spark.data.sources import open_source
from fraud_spark.errors import BadInput

_DELAY_DAYS = 7
_DAYS_TO_AFFORD_DELAY = 60
_IDS_TRIED = 2
_LEVELS_QUOTED = 30


@dataclass(frozen=True)
class Summary:
    """One column, as far as the sample shows."""

    name: str
    kind: Kind
    use: str
    """Its role, "feature", or why it is left out."""
    missing: float
    distinct: int
    extent: tuple[float, float] | None
    commonest: list[str]
    """Empty where values seldom recur, since those may be personal and a config is shared."""


@dataclass(frozen=True)
class Survey:
    source: Input
    """With the profile that was recognised."""
    columns: Columns
    """What the profile does not already say."""
    label_delay: str | None
    sampled: int
    complete: bool
    summaries: list[Summary]
    doubts: list[str]
    """What the user has to settle before training."""


def survey(spark: SparkSession, source: Input, label: str | None) -> Survey:
    scan = open_source(spark, source, None)
    profile = profile_named(source.profile) if source.profile else recognised(scan.spelt)
    profile = profile or Profile()
    scan = scan.matched(profile.names, profile.aliases)
    sample = take_sample(scan, list(scan.spelt), source.missing)
    if not sample.rows:
        raise BadInput(f"{scan.name} has no rows.")
    drawn = sample
    sample = with_rare_values(drawn, scan, list(scan.spelt), source.missing)
    chosen = {name: kinds.choose_kind(name, scan.types[name], sample) for name in scan.spelt}
    undated = [name for name, kind in chosen.items() if kind != "time"]
    held = barring.sensitive_among(undated, scan.spelt, sample.values)
    guesser = Guesser(scan.spelt, {**chosen, **profile.kinds}, sample)
    with reading(scan.name):
        told, doubts = _label(scan, guesser, profile, label)
        told |= {} if profile.name else _other_roles(scan, guesser, told.get("label"), held)
        columns = Columns.model_validate(told)
        parser = Parser(scan, sample, source, guesser.kinds)
        try:
            delay = _label_delay(parser, columns)
        except BadInput as ambiguous:
            delay, doubts = None, [*doubts, str(ambiguous)]
    roles = profile.columns.model_copy(update=told)
    uses = {name: _use(name, scan, guesser, roles, profile, held.get(name)) for name in chosen}
    return Survey(
        source.model_copy(update={"profile": profile.name or None}),
        columns,
        delay,
        sample.rows,
        sample.complete,
        [_summary(name, scan, guesser, drawn, use, name in held) for name, use in uses.items()],
        doubts,
    )


def _label(
    scan: Scan, guesser: Guesser, profile: Profile, given: str | None
) -> tuple[dict[str, object], list[str]]:
    own = headers.find(profile.columns.label or "", scan.spelt)
    if own and (given is None or same_name(given, own) or same_name(given, scan.spelt[own])):
        return {}, []
    name = headers.find(given, scan.spelt) if given else guesser.label()
    if given and not name:
        raise scan.lacks("--label", given)
    if not name:
        return {}, ["No label was found. Set `columns.label`, or `labels` for a chargeback table."]
    values, spelt = label_values.values_of(scan.records, _text(scan, name)), scan.spelt[name]
    if set(values) <= {*label_values.YES_NO.bad, *label_values.YES_NO.good}:
        return {"label": spelt}, []
    if len(values) == 2 and not sensitive.has_any(values):
        return {"label": spelt, "positive": values[1]}, []
    return {"label": spelt}, [str(label_values.not_a_label(spelt, values))]


def _other_roles(
    scan: Scan, guesser: Guesser, label: object, held: Collection[str]
) -> dict[str, object]:
    time, unit = guesser.time()
    candidates = islice((name for name in guesser.ids() if name not in held), _IDS_TRIED)
    unique = (name for name in candidates if guesser.sample.complete or _is_id(scan, name))
    single = {"id": next(unique, None), "time": time, "amount": guesser.amount()}
    roles: dict[str, object] = {}
    for key, name in single.items():
        if name and scan.spelt[name] not in (label, *roles.values()):
            roles[key] = scan.spelt[name]
    if "time" not in roles:
        return roles
    entities = [scan.spelt[name] for name in guesser.entities()]
    free = [entity for entity in entities if entity not in (label, *roles.values())]
    return roles | {"time_unit": unit, "entities": free}


def _is_id(scan: Scan, name: str) -> bool:
    keyed = scan.records.select(_text(scan, name).alias(names.ID))
    filled = keyed.where(F.col(names.ID).isNull()).isEmpty()
    return filled and ids.repeated(keyed, F.xxhash64(names.ID)) is None


def _text(scan: Scan, name: str) -> Column:
    return F.expr(texts.level(texts.present(texts.quoted(name), scan.types[name], ())))


def _label_delay(parser: Parser, columns: Columns) -> str | None:
    """A delay unlocks the entities' fraud history, but its gap would empty a short table."""
    time = headers.find(columns.time or "", parser.scan.spelt)
    if not time:
        return None
    unit: TimeUnit | None = columns.time_unit
    parser.kinds = {**parser.kinds, time: "number" if unit else "time"}
    seconds = parser.typed([time]).select(F.unix_seconds(instant(F.col(time), unit)).alias("at"))
    if not columns.entities:
        return None
    # The days that the bulk of the rows cover: a few stray dates must not count.
    bulk = seconds.agg(F.percentile_approx("at", [0.05, 0.8])).collect()[0][0]
    long_enough = bulk and bulk[1] - bulk[0] >= 0.75 * _DAYS_TO_AFFORD_DELAY * 86_400
    return f"{_DELAY_DAYS}d" if long_enough else None


def _use(
    name: str, scan: Scan, guesser: Guesser, roles: Columns, profile: Profile, held: str | None
) -> str:
    for role in ("label", "id", "time", "amount", "outcome_time"):
        if same_name(getattr(roles, role), name) and guesser.sample.values[name]:
            return role
    if any(same_name(entity, name) for entity in roles.entities):
        return "entity"
    reason = (
        ("a row index" if headers.is_row_index(scan.spelt[name]) else None)
        or profile.bars(name)
        or kinds.why_no_feature(name, guesser.kinds[name], scan.types[name], guesser.sample)
        or (held and barring.sensitive_reason(held))
        or (barring.PROTECTED if sensitive.is_protected(scan.spelt[name]) else None)
    )
    return f"left out: {reason}" if reason else "feature"


def _summary(
    name: str, scan: Scan, guesser: Guesser, drawn: Sample, use: str, is_sensitive: bool
) -> Summary:
    kind, sample = guesser.kinds[name], guesser.sample
    values = _values(name, kind, sample)
    private = is_sensitive or use in ("id", "entity")
    few = len(values) <= min(_LEVELS_QUOTED, values.total() / 2)
    return Summary(
        scan.spelt[name] or name,
        kind,
        use,
        missing=1 - _values(name, kind, drawn).total() / drawn.rows,
        distinct=len(values),
        extent=guesser.extent(name) if kind == "number" and not private else None,
        commonest=[sensitive.redacted(value) for value, _ in values.most_common(3)]
        if few and not private
        else [],
    )


def _values(name: str, kind: Kind, sample: Sample) -> Counter[str]:
    return sample.measures(name) if kind in ("number", "time") else sample.values[name]
