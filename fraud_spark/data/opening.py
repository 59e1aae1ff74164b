"""Settles how a table will be read: which part of it, under which layout, in which spellings."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.data import barring, expressions, headers, kinds, sensitive, spans, texts
from fraud_spark.data.choosing import choose_layout
from fraud_spark.data.layout import Layout
from fraud_spark.data.na_values import with_na_values
from fraud_spark.data.parsing import Parser, is_parsed
from fraud_spark.data.profile import Profile
from fraud_spark.data.profiles import profile_named, same_name
from fraud_spark.data.sample import Sample, first_values, take_sample, with_rare_values
from fraud_spark.data.scan import Scan, reading
from fraud_spark.data.sources import open_source
from fraud_spark.data.typed import Typed, stored_behind
from fraud_spark.errors import BadInput, did_you_mean

Origin = str | DataFrame | None


def open_new(spark: SparkSession, config: Config, origin: Origin, span: Span) -> Typed:
    """Choose the layout from a sample."""
    profile = profile_named(config.input.profile)
    scan = _scan(spark, config, origin, profile, profile.names)
    time = headers.find(config.columns.time or "", scan.spelt)
    timed = Layout(time=time, time_unit=config.columns.time_unit, saved_profile=profile)
    scan = _pruned(scan, config, timed, span)
    sample = _sample(scan, config, profile)
    layout = with_na_values(choose_layout(scan, sample, config, profile), scan, sample)
    parser = Parser(scan, sample, config.input, layout.kinds, layout=layout)
    update: dict[str, object] = {"decimal": parser.decimal, "date_order": parser.date_order}
    update["patchy"] = list(scan.patchy)
    if layout.id in sample.values:
        filled = sample.values[str(layout.id)].total()
        # A profile's table may join years that were published with ids and without.
        patchy = same_name(layout.id, profile.columns.id) and filled < 0.99 * sample.rows
        if sample.rows and (patchy or not filled):
            update["id"] = None
    typed = Typed(parser, layout.model_copy(update=update), profile)
    return _with_rule_columns(barring.without_barred(typed, config.columns), config)


def open_known(
    spark: SparkSession,
    config: Config,
    origin: Origin,
    span: Span,
    layout: Layout,
    whole: bool,
    asked: list[str],
) -> Typed:
    """Read by the layout of training. Only values that come as text are sampled."""
    profile = layout.saved_profile
    scan = _scan(spark, config, origin, profile, {*profile.names, *layout.kinds})
    had_ids = layout.id is not None
    layout = _fitted(layout, scan, config, profile)
    _check_present(layout, scan, profile)
    scan = _pruned(scan, config, layout, span)
    if layout.id in scan.spelt and _lacks_ids(scan, str(layout.id), config, had_ids):
        layout = layout.model_copy(update={"id": None})

    filters = expressions.resolved(config.input.where or "", scan.spelt)[1]
    used = {*stored_behind(in_use(layout), layout, profile), *filters}
    used |= {*(() if layout.id else layout.identity), *(scan.spelt if whole else ())}
    known = {*scan.spelt, *layout.spelt}
    also = [headers.find(name, known) for name in asked]
    used |= {*stored_behind(also, layout, profile), *filter(None, also)}
    fresh = [name for name in scan.spelt if name in used and name not in layout.kinds]
    parsed = [
        name
        for name, kind in layout.kinds.items()
        if name in used and name in scan.spelt
        if is_parsed(kind, scan.types[name])
    ]
    rates = [n for pair in profile.percentages.items() if pair[0] in used for n in pair]
    sampled = {*parsed, *fresh, *rates}
    sample = take_sample(scan, [n for n in scan.spelt if n in sampled], config.input.missing)
    chosen = layout.kinds | {n: kinds.choose_kind(n, scan.types[n], sample) for n in fresh}
    held = layout.sensitive | barring.sensitive_among(fresh, scan.spelt, sample.values)
    layout = layout.model_copy(update={"kinds": chosen, "sensitive": held})
    parser = Parser(scan, sample, config.input, chosen, layout.decimal, layout.date_order, layout)
    return Typed(parser, layout, profile)


def in_use(layout: Layout) -> list[str]:
    roles = (layout.id, layout.time, layout.amount, layout.label, layout.outcome_time)
    used = [*filter(None, roles), *layout.numbers, *layout.categories, *layout.entities]
    return list(dict.fromkeys([*used, *layout.rule_columns]))


def _with_rule_columns(typed: Typed, config: Config) -> Typed:
    """A rule on the outcome is refused later, with the other faults of rules."""
    layout = typed.layout
    rules = [model.params for model in config.models.values() if model.kind == "rules"]
    conditions = [str(sql) for params in rules for sql in params.get("conditions", {}).values()]
    read = {name for sql in conditions for name in expressions.resolved(sql, layout.spelt)[1]}
    read -= {
        layout.label,
        layout.outcome_time,
        *layout.numbers,
        *layout.categories,
        *layout.entities,
    }
    return replace(typed, layout=layout.model_copy(update={"rule_columns": sorted(read)}))


def _scan(
    spark: SparkSession, config: Config, origin: Origin, profile: Profile, wanted: set[str]
) -> Scan:
    scan = open_source(spark, config.input, origin).matched(wanted, profile.aliases)
    if scan.ingested:
        scan = scan.without({headers.cleaned(name) for name in config.columns.derived} - wanted)
    partition = config.input.date_partition
    if partition and origin is None and not headers.find(partition, scan.spelt):
        raise scan.lacks("input.date_partition", partition)
    time = profile.columns.time
    if profile.scores_undated and time and time not in scan.spelt:
        return scan.with_empty(time)
    return scan


def _sample(scan: Scan, config: Config, profile: Profile) -> Sample:
    """Of a stored number it only matters whether it is ever filled, which rarely takes a pass."""
    columns = config.columns
    studied = [columns.id, columns.time, columns.outcome_time, *columns.types, *profile.kinds]
    closely = {headers.find(name, scan.spelt) for name in studied if name}
    numbers = [n for n in scan.spelt if kinds.stored_kind(scan.types[n]) == "number"]
    seen = first_values(scan, [name for name in numbers if name not in closely])
    # A few numbers can pass for card numbers by chance.
    seen = {n: values for n, values in seen.items() if not sensitive.has_any(values)}
    sample = take_sample(scan, [n for n in scan.spelt if n not in seen], config.input.missing)
    unused = {headers.find(name, scan.spelt) for name in (*columns.exclude, columns.id) if name}
    asked = {headers.find(name, scan.spelt) for name in (*columns.allow, *(columns.features or ()))}
    candidates = [
        n for n in sample.values if n not in unused and (n in asked or not profile.bars(n))
    ]
    sample = with_rare_values(sample, scan, candidates, config.input.missing)
    return replace(sample, values=sample.values | seen)


def _pruned(scan: Scan, config: Config, layout: Layout, span: Span) -> Scan:
    if span == (None, None) or not (layout.time or config.columns.time):
        return scan
    if partition := headers.find(config.input.date_partition or "", scan.spelt):
        scan = scan.where(spans.in_partitions(partition, span, config.timezone))
    if layout.time in scan.spelt and not layout.saved_profile.scores_undated:
        near = spans.near(scan, str(layout.time), layout.time_unit, span)
        scan = scan.where(None if near is None else near | F.isnull(str(layout.time)))
    return scan


def _fitted(layout: Layout, scan: Scan, config: Config, profile: Profile) -> Layout:
    """Less the roles that this table may lack and does, and with those that training lacked."""
    known = dict(layout.kinds)
    update: dict[str, object] = {
        role: None for role in ("label", "outcome_time") if getattr(layout, role) not in scan.spelt
    }
    if config.labels:
        update["label"] = None
    elif not layout.label and (label := headers.find(config.columns.label or "", scan.spelt)):
        if label in (*layout.numbers, *layout.categories):
            raise BadInput(
                f'columns.label is "{scan.spelt[label]}", which is a feature of this model.'
            )
        update["label"], known[label] = label, "category"
    if layout.id not in scan.spelt and same_name(layout.id, profile.columns.id):
        update["id"] = None
    if not layout.id and (own := headers.find(config.columns.id or "", scan.spelt)):
        update["id"], known[own] = own, "text"
    return layout.model_copy(update=update | {"kinds": known})


def _check_present(layout: Layout, scan: Scan, profile: Profile) -> None:
    needed = stored_behind(in_use(layout), layout, profile)
    absent = [layout.spelling(name) for name in needed if name not in scan.spelt]
    if absent:
        listed = ", ".join(f'"{name}"' for name in absent[:10])
        more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
        spare = [spelling for name, spelling in scan.spelt.items() if name not in layout.kinds]
        hint = did_you_mean(absent[0], spare) or " Add what is missing, or train without it."
        raise BadInput(f"{scan.name} lacks {listed}{more}, which the model was trained with.{hint}")


def _lacks_ids(scan: Scan, name: str, config: Config, had_ids: bool) -> bool:
    """A model that had ids takes any as a sign of them. One that had none needs them all."""
    value = F.expr(texts.present(texts.quoted(name), scan.types[name], config.input.missing))
    with reading(scan.name):
        if had_ids:
            return scan.records.where(value.isNotNull()).isEmpty()
        return not scan.records.where(value.isNull()).isEmpty()
