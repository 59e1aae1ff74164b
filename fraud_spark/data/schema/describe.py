"""Looks at a table for the first time: which profile it is, or what its columns may be for."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain, islice

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnsConfig, ColumnType, InputConfig
from fraud_spark.data import ids
from fraud_spark.data.labels.values import YES_NO, distinct_labels, not_a_label
from fraud_spark.data.parsing import expressions, sql
from fraud_spark.data.parsing.column_parser import ColumnParser, instant
from fraud_spark.data.parsing.sample import Sample, take_sample, with_rare_values
from fraud_spark.data.profiles import detect_profile, get_profile, same_name
from fraud_spark.data.schema import column_types, exclusions, sensitive
from fraud_spark.data.schema.event_time import guess_time, no_time_doubt
from fraud_spark.data.schema.parties import entity_name, guess_parties
from fraud_spark.data.schema.roles import RoleGuesser
from fraud_spark.data.sources.reader import open_source
from fraud_spark.data.sources.scan import BROKEN, SKIPPED, Scan, reading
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
            found = scan.find(str(settings.get("label", "")))
            others, time_doubts = _other_roles(scan, guesser, found, contents)
            settings, doubts = settings | others, doubts + time_doubts
        columns = ColumnsConfig.model_validate(settings)
        parser = ColumnParser(scan, sample, source, guesser.kinds)
        try:
            delay, faults = _study_time(parser, columns)
        except BadInput as ambiguous:
            delay, faults = None, [str(ambiguous)]
    roles = profile.columns.model_copy(update=settings)
    uses = {name: _use(name, scan, guesser, roles, profile, contents.get(name)) for name in kinds}
    return TableDescription(
        source.model_copy(update={"profile": profile.name or None}),
        columns,
        delay,
        sample.rows,
        sample.complete,
        [_summary(name, scan, guesser, drawn, use, name in contents) for name, use in uses.items()],
        doubts + faults,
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
    scan: Scan, guesser: RoleGuesser, label: str | None, private: Collection[str]
) -> tuple[dict[str, object], list[str]]:
    def spelt(name: str) -> str:
        original = scan.original_names[name]
        return original if scan.find(original) == name else name

    kinds = {n: kind for n, kind in guesser.kinds.items() if n != label and not scan.is_struct(n)}
    guesser = replace(
        guesser, original_names={n: scan.original_names[n] for n in kinds}, kinds=kinds
    )
    time = guess_time(guesser)
    taken = list(time.columns) if time else []
    candidates = islice((n for n in guesser.ids() if n not in (*private, *taken)), _IDS_TRIED)
    unique = (name for name in candidates if guesser.sample.complete or _is_id(scan, name))
    single = {"id": next(unique, None), "amount": guesser.amount()}
    roles: dict[str, object] = {}
    for key, name in single.items():
        if name and name not in taken:
            roles[key] = spelt(name)
            taken.append(name)
    parties = guess_parties(guesser, taken, lambda name: bool(time) and _recurs(scan, name))
    # History needs a time. With none, an account's number is still no quantity.
    codes = [*parties.others, *(() if time else chain(*parties.entities))]
    types: dict[str, ColumnType] = {n: "category" for n in codes if kinds[n] == "number"}
    exclude = list(parties.personal_names)
    if time:
        roles |= {"time": spelt(time.columns[0]), "time_unit": time.unit}
        roles["entities"] = [
            {entity_name(guesser, same): [*map(spelt, same)]} if same[1:] else spelt(same[0])
            for same in parties.entities
        ]
    if time and time.sql:
        joined = {name.replace("_", "") for name in scan.original_names}
        name = column_names.numbered("event_time", {"event_time"} if "eventtime" in joined else ())
        roles |= {"time": name, "derived": {name: time.sql}}
        types |= time.types
        # A model would learn the training period from them. The hour recurs, so it may stay.
        exclude += [n for n in time.columns if "hour" not in guesser.words(n)]
    roles |= {
        "types": {spelt(n): kind for n, kind in types.items()},
        "exclude": [*map(spelt, exclude)],
    }
    return roles, list(filter(None, [time.doubt if time else no_time_doubt(guesser)]))


def _recurs(scan: Scan, name: str) -> bool:
    keyed = scan.records.select(_text(scan, name).alias(names.ID)).dropna()
    return ids.find_duplicate(keyed, F.xxhash64(names.ID)) is not None


def _is_id(scan: Scan, name: str) -> bool:
    keyed = scan.records.select(_text(scan, name).alias(names.ID))
    filled = keyed.where(F.col(names.ID).isNull()).isEmpty()
    return filled and ids.find_duplicate(keyed, F.xxhash64(names.ID)) is None


def _text(scan: Scan, name: str) -> Column:
    return F.expr(sql.level(sql.present(sql.quoted(name), scan.types[name], ())))


def _study_time(parser: ColumnParser, columns: ColumnsConfig) -> tuple[str | None, list[str]]:
    """The label's delay, and the doubts. A delay unlocks the entities' fraud history, but its
    embargo would empty a short table."""
    scan, unit = parser.scan, columns.time_unit
    if not columns.time:
        return None, []
    if expression := columns.derived.get(columns.time):
        types = {scan.require("columns.types", n): kind for n, kind in columns.types.items()}
        parser.kinds = {**parser.kinds, **types}
        frame = parser.parse(expressions.resolve_names(expression, scan.original_names)[1])
        time = F.expr(expression)
    else:
        name = scan.require("columns.time", columns.time)
        parser.kinds = {**parser.kinds, name: "number" if unit else "time"}
        frame, time = parser.parse([name]), F.col(name)
    if not (columns.entities or expression):
        return None, []
    seconds = F.unix_seconds(instant(time, unit).cast("timestamp"))
    # The days that the bulk of the rows cover: a few stray dates must not count.
    bulk, undated = (
        frame.where(~F.col(SKIPPED) & ~F.col(BROKEN))
        .agg(F.percentile_approx(seconds, [0.05, 0.8]), F.avg(seconds.isNull().cast("int")))
        .collect()[0]
    )
    long_enough = bulk and bulk[1] - bulk[0] >= 0.75 * _DAYS_TO_AFFORD_DELAY * 86_400
    doubts = [f"`columns.time` gives no time for {undated:.0%} of the rows."] * (undated > 0.01)
    return f"{_DELAY_DAYS}d" if long_enough and columns.entities else None, doubts


def _use(
    name: str,
    scan: Scan,
    guesser: RoleGuesser,
    roles: ColumnsConfig,
    profile: DatasetProfile,
    contents: str | None,
) -> str:
    for role in ("label", "id", "time", "amount", "outcome_time"):
        if scan.find(getattr(roles, role)) == name and guesser.sample.values[name]:
            return role
    if any(scan.find(c) == name for entity in roles.entity_roles for role in entity for c in role):
        return "entity"
    if name in map(scan.find, roles.exclude):
        return "excluded"
    if scan.is_struct(name):
        return "its fields are columns"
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
