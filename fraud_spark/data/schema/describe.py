"""Looks at a table for the first time: which profile it is, or what its columns may be for."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnsConfig, ColumnType, InputConfig
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data import ids
from fraud_spark.data.labels.values import YES_NO, distinct_labels, not_a_label
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.column_parser import ColumnParser, instant
from fraud_spark.data.parsing.sample import Sample, take_sample, with_rare_values
from fraud_spark.data.profiles import detect_profile, get_profile, same_name
from fraud_spark.data.schema import column_types, exclusions, sensitive
from fraud_spark.data.schema.roles import RoleGuesser
from fraud_spark.data.sources.reader import open_source
from fraud_spark.data.sources.scan import Scan, reading
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile

_DELAY_DAYS = 7
_DAYS_TO_AFFORD_DELAY = 60
_IDS_TRIED = 2
_LEVELS_QUOTED = 30


@dataclass(frozen=True)
class ColumnSummary:
    """One column, as far as the sample shows."""

    name: str
    kind: ColumnType
    use: str
    """Its role, "feature", or why it is left out."""
    missing: float
    distinct: int
    extent: tuple[float, float] | None
    commonest: list[str]
    """Empty where values seldom recur, since those may be personal and a config is shared."""


@dataclass(frozen=True)
class TableDescription:
    source: InputConfig
    """With the profile that was recognised."""
    columns: ColumnsConfig
    """What the profile does not already say."""
    label_delay: str | None
    sampled: int
    complete: bool
    summaries: list[ColumnSummary]
    doubts: list[str]
    """What the user has to settle before training."""


def describe_table(spark: SparkSession, source: InputConfig, label: str | None) -> TableDescription:
    scan = open_source(spark, source, None)
    profile = get_profile(source.profile) if source.profile else detect_profile(scan.original_names)
    profile = profile or DatasetProfile()
    scan = scan.matched(profile.names, profile.aliases)
    sample = take_sample(scan, list(scan.original_names), source.missing)
    if not sample.rows:
        raise BadInput(f"{scan.name} has no rows.")
    drawn = sample
    sample = with_rare_values(drawn, scan, list(scan.original_names), source.missing)
    kinds = {n: column_types.infer_type(n, scan.types[n], sample) for n in scan.original_names}
    undated = [name for name, kind in kinds.items() if kind != "time"]
    contents = exclusions.find_sensitive(undated, scan.original_names, sample.values)
    guesser = RoleGuesser(scan.original_names, {**kinds, **profile.kinds}, sample)
    with reading(scan.name):
        settings, doubts = _label(scan, guesser, profile, label)
        if not profile.name:
            settings |= _other_roles(scan, guesser, settings.get("label"), contents)
        columns = ColumnsConfig.model_validate(settings)
        parser = ColumnParser(scan, sample, source, guesser.kinds)
        try:
            delay = _label_delay(parser, columns)
        except BadInput as ambiguous:
            delay, doubts = None, [*doubts, str(ambiguous)]
    roles = profile.columns.model_copy(update=settings)
    uses = {name: _use(name, scan, guesser, roles, profile, contents.get(name)) for name in kinds}
    return TableDescription(
        source.model_copy(update={"profile": profile.name or None}),
        columns,
        delay,
        sample.rows,
        sample.complete,
        [_summary(name, scan, guesser, drawn, use, name in contents) for name, use in uses.items()],
        doubts,
    )


def _label(
    scan: Scan, guesser: RoleGuesser, profile: DatasetProfile, given: str | None
) -> tuple[dict[str, object], list[str]]:
    known = scan.find(profile.columns.label)
    if known and (
        given is None or same_name(given, known) or same_name(given, scan.original_names[known])
    ):
        return {}, []
    name = scan.require("--label", given) if given else guesser.label()
    if not name:
        return {}, ["No label was found. Set `columns.label`, or `labels` for a chargeback table."]
    values, original = distinct_labels(scan.records, _text(scan, name)), scan.original_names[name]
    if set(values) <= {*YES_NO.bad, *YES_NO.good}:
        return {"label": original}, []
    if len(values) == 2 and not sensitive.has_any(values):
        return {"label": original, "positive": values[1]}, []
    return {"label": original}, [str(not_a_label(original, values))]


def _other_roles(
    scan: Scan, guesser: RoleGuesser, label: object, private: Collection[str]
) -> dict[str, object]:
    time, unit = guesser.time()
    candidates = islice((name for name in guesser.ids() if name not in private), _IDS_TRIED)
    unique = (name for name in candidates if guesser.sample.complete or _is_id(scan, name))
    single = {"id": next(unique, None), "time": time, "amount": guesser.amount()}
    roles: dict[str, object] = {}
    for key, name in single.items():
        if name and scan.original_names[name] not in (label, *roles.values()):
            roles[key] = scan.original_names[name]
    if "time" not in roles:
        return roles
    entities = [scan.original_names[name] for name in guesser.entities()]
    free = [entity for entity in entities if entity not in (label, *roles.values())]
    return roles | {"time_unit": unit, "entities": free}


def _is_id(scan: Scan, name: str) -> bool:
    keyed = scan.records.select(_text(scan, name).alias(names.ID))
    filled = keyed.where(F.col(names.ID).isNull()).isEmpty()
    return filled and ids.find_duplicate(keyed, F.xxhash64(names.ID)) is None


def _text(scan: Scan, name: str) -> Column:
    return F.expr(sql.level(sql.present(sql.quoted(name), scan.types[name], ())))


def _label_delay(parser: ColumnParser, columns: ColumnsConfig) -> str | None:
    """A delay unlocks the entities' fraud history, but its embargo would empty a short table."""
    time = parser.scan.find(columns.time)
    if not time:
        return None
    unit: TimeUnit | None = columns.time_unit
    parser.kinds = {**parser.kinds, time: "number" if unit else "time"}
    seconds = parser.parse([time]).select(F.unix_seconds(instant(F.col(time), unit)).alias("at"))
    if not columns.entities:
        return None
    # The days that the bulk of the rows cover: a few stray dates must not count.
    bulk = seconds.agg(F.percentile_approx("at", [0.05, 0.8])).collect()[0][0]
    long_enough = bulk and bulk[1] - bulk[0] >= 0.75 * _DAYS_TO_AFFORD_DELAY * 86_400
    return f"{_DELAY_DAYS}d" if long_enough else None


def _use(
    name: str,
    scan: Scan,
    guesser: RoleGuesser,
    roles: ColumnsConfig,
    profile: DatasetProfile,
    contents: str | None,
) -> str:
    for role in ("label", "id", "time", "amount", "outcome_time"):
        if same_name(getattr(roles, role), name) and guesser.sample.values[name]:
            return role
    if any(same_name(c, name) for entity in roles.entity_roles for role in entity for c in role):
        return "entity"
    kind = guesser.kinds[name]
    reason = (
        ("a row index" if column_names.is_row_index(scan.original_names[name]) else None)
        or profile.exclusion_reason(name)
        or column_types.exclusion_reason(name, kind, scan.types[name], guesser.sample)
        or (contents and exclusions.sensitive_reason(contents))
        or (exclusions.PROTECTED if sensitive.is_protected(scan.original_names[name]) else None)
    )
    return f"left out: {reason}" if reason else "feature"


def _summary(
    name: str, scan: Scan, guesser: RoleGuesser, drawn: Sample, use: str, is_sensitive: bool
) -> ColumnSummary:
    kind, sample = guesser.kinds[name], guesser.sample
    values = _values(name, kind, sample)
    private = is_sensitive or use in ("id", "entity")
    common = [sensitive.redacted(value) for value, _ in values.most_common(3)]
    few = len(values) <= min(_LEVELS_QUOTED, values.total() / 2)
    return ColumnSummary(
        scan.original_names[name] or name,
        kind,
        use,
        missing=1 - _values(name, kind, drawn).total() / drawn.rows,
        distinct=len(values),
        extent=guesser.extent(name) if kind == "number" and not private else None,
        commonest=common if few and not private else [],
    )


def _values(name: str, kind: ColumnType, sample: Sample) -> Counter[str]:
    return sample.measures(name) if kind in ("number", "time") else sample.values[name]
