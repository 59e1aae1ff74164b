"""Settles how a table will be read: which part of it, under which layout, in which spellings."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.data.parsing import expressions, sql
from fraud_spark.data.parsing.column_parser import ColumnParser, is_parsed
from fraud_spark.data.parsing.na_values import with_na_values
from fraud_spark.data.parsing.row_parser import RowParser, source_columns
from fraud_spark.data.parsing.sample import Sample, first_values, take_sample, with_rare_values
from fraud_spark.data.profiles import get_profile, same_name
from fraud_spark.data.schema import column_types, exclusions, sensitive
from fraud_spark.data.schema.infer import infer_schema
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.reader import open_source
from fraud_spark.data.sources.scan import Scan, reading
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile
from fraud_spark.inference.bundle.input_schema import InputSchema

Origin = str | DataFrame | None


def open_new(spark: SparkSession, config: Config, origin: Origin, span: Span) -> RowParser:
    """Choose the layout from a sample."""
    profile = get_profile(config.input.profile)
    scan = _scan(spark, config, origin, profile, profile.names)
    time = column_names.find(config.columns.time or "", scan.original_names)
    timed = InputSchema(time=time, time_unit=config.columns.time_unit, saved_profile=profile)
    scan = _pruned(scan, config, timed, span)
    sample = _sample(scan, config, profile)
    schema = with_na_values(infer_schema(scan, sample, config, profile), scan, sample)
    parser = ColumnParser(scan, sample, config.input, schema.kinds, schema=schema)
    update: dict[str, object] = {"decimal": parser.decimal, "date_order": parser.date_order}
    update["patchy"] = list(scan.patchy)
    if schema.id in sample.values:
        filled = sample.values[str(schema.id)].total()
        # A profile's table may join years that were published with ids and without.
        patchy = same_name(schema.id, profile.columns.id) and filled < 0.99 * sample.rows
        if sample.rows and (patchy or not filled):
            update["id"] = None
    typed = RowParser(parser, schema.model_copy(update=update), profile)
    return _with_rule_columns(exclusions.without_excluded(typed, config.columns), config)


def open_known(
    spark: SparkSession,
    config: Config,
    origin: Origin,
    span: Span,
    schema: InputSchema,
    whole: bool,
    asked: list[str],
) -> RowParser:
    """Read by the layout of training. Only values that come as text are sampled."""
    profile = schema.saved_profile
    scan = _scan(spark, config, origin, profile, {*profile.names, *schema.kinds})
    had_ids = schema.id is not None
    schema = _fitted(schema, scan, config, profile)
    _check_present(schema, scan, profile)
    scan = _pruned(scan, config, schema, span)
    if schema.id in scan.original_names and _lacks_ids(scan, str(schema.id), config, had_ids):
        schema = schema.model_copy(update={"id": None})

    filters = expressions.resolve_names(config.input.where or "", scan.original_names)[1]
    used = {*source_columns(in_use(schema), schema, profile), *filters}
    used |= {*(() if schema.id else schema.identity), *(scan.original_names if whole else ())}
    known = {*scan.original_names, *schema.original_names}
    also = [column_names.find(name, known) for name in asked]
    used |= {*source_columns(also, schema, profile), *filter(None, also)}
    fresh = [name for name in scan.original_names if name in used and name not in schema.kinds]
    parsed = [
        name
        for name, kind in schema.kinds.items()
        if name in used and name in scan.original_names
        if is_parsed(kind, scan.types[name])
    ]
    rates = [n for pair in profile.percentages.items() if pair[0] in used for n in pair]
    sampled = {*parsed, *fresh, *rates}
    sample = take_sample(
        scan, [n for n in scan.original_names if n in sampled], config.input.missing
    )
    chosen = schema.kinds | {n: column_types.infer_type(n, scan.types[n], sample) for n in fresh}
    held = schema.sensitive | exclusions.sensitive_among(fresh, scan.original_names, sample.values)
    schema = schema.model_copy(update={"kinds": chosen, "sensitive": held})
    parser = ColumnParser(
        scan, sample, config.input, chosen, schema.decimal, schema.date_order, schema
    )
    return RowParser(parser, schema, profile)


def in_use(schema: InputSchema) -> list[str]:
    roles = (schema.id, schema.time, schema.amount, schema.label, schema.outcome_time)
    used = [*filter(None, roles), *schema.numbers, *schema.categories, *schema.entities]
    return list(dict.fromkeys([*used, *schema.rule_columns]))


def _with_rule_columns(typed: RowParser, config: Config) -> RowParser:
    """A rule on the outcome is refused later, with the other faults of rules."""
    schema = typed.schema
    rules = [model.params for model in config.models.values() if model.kind == "rules"]
    conditions = [str(sql) for params in rules for sql in params.get("conditions", {}).values()]
    read = {
        name
        for sql in conditions
        for name in expressions.resolve_names(sql, schema.original_names)[1]
    }
    read -= {
        schema.label,
        schema.outcome_time,
        *schema.numbers,
        *schema.categories,
        *schema.entities,
    }
    return replace(typed, schema=schema.model_copy(update={"rule_columns": sorted(read)}))


def _scan(
    spark: SparkSession, config: Config, origin: Origin, profile: DatasetProfile, wanted: set[str]
) -> Scan:
    scan = open_source(spark, config.input, origin).matched(wanted, profile.aliases)
    if scan.ingested:
        scan = scan.without(
            {column_names.normalize(name) for name in config.columns.derived} - wanted
        )
    partition = config.input.date_partition
    if partition and origin is None and not column_names.find(partition, scan.original_names):
        raise scan.lacks("input.date_partition", partition)
    time = profile.columns.time
    if profile.scores_undated and time and time not in scan.original_names:
        return scan.with_empty(time)
    return scan


def _sample(scan: Scan, config: Config, profile: DatasetProfile) -> Sample:
    """Of a stored number it only matters whether it is ever filled, which rarely takes a pass."""
    columns = config.columns
    studied = [columns.id, columns.time, columns.outcome_time, *columns.types, *profile.kinds]
    closely = {column_names.find(name, scan.original_names) for name in studied if name}
    numbers = [
        n for n in scan.original_names if column_types.stored_type(scan.types[n]) == "number"
    ]
    seen = first_values(scan, [name for name in numbers if name not in closely])
    # A few numbers can pass for card numbers by chance.
    seen = {n: values for n, values in seen.items() if not sensitive.has_any(values)}
    sample = take_sample(
        scan, [n for n in scan.original_names if n not in seen], config.input.missing
    )
    unused = {
        column_names.find(name, scan.original_names)
        for name in (*columns.exclude, columns.id)
        if name
    }
    asked = {
        column_names.find(name, scan.original_names)
        for name in (*columns.allow, *(columns.features or ()))
    }
    candidates = [
        n for n in sample.values if n not in unused and (n in asked or not profile.bars(n))
    ]
    sample = with_rare_values(sample, scan, candidates, config.input.missing)
    return replace(sample, values=sample.values | seen)


def _pruned(scan: Scan, config: Config, schema: InputSchema, span: Span) -> Scan:
    if span == (None, None) or not (schema.time or config.columns.time):
        return scan
    if partition := column_names.find(config.input.date_partition or "", scan.original_names):
        scan = scan.where(pruning.in_partitions(partition, span, config.timezone))
    if schema.time in scan.original_names and not schema.saved_profile.scores_undated:
        near = pruning.near(scan, str(schema.time), schema.time_unit, span)
        scan = scan.where(None if near is None else near | F.isnull(str(schema.time)))
    return scan


def _fitted(
    schema: InputSchema, scan: Scan, config: Config, profile: DatasetProfile
) -> InputSchema:
    """Less the roles that this table may lack and does, and with those that training lacked."""
    known = dict(schema.kinds)
    update: dict[str, object] = {
        role: None
        for role in ("label", "outcome_time")
        if getattr(schema, role) not in scan.original_names
    }
    if config.labels:
        update["label"] = None
    elif not schema.label and (
        label := column_names.find(config.columns.label or "", scan.original_names)
    ):
        if label in (*schema.numbers, *schema.categories):
            raise BadInput(
                f'columns.label is "{scan.original_names[label]}", which is a feature of this model.'
            )
        update["label"], known[label] = label, "category"
    if schema.id not in scan.original_names and same_name(schema.id, profile.columns.id):
        update["id"] = None
    if not schema.id and (own := column_names.find(config.columns.id or "", scan.original_names)):
        update["id"], known[own] = own, "text"
    return schema.model_copy(update=update | {"kinds": known})


def _check_present(schema: InputSchema, scan: Scan, profile: DatasetProfile) -> None:
    needed = source_columns(in_use(schema), schema, profile)
    absent = [schema.original_name(name) for name in needed if name not in scan.original_names]
    if absent:
        listed = ", ".join(f'"{name}"' for name in absent[:10])
        more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
        spare = [
            original_name
            for name, original_name in scan.original_names.items()
            if name not in schema.kinds
        ]
        hint = did_you_mean(absent[0], spare) or " Add what is missing, or train without it."
        raise BadInput(f"{scan.name} lacks {listed}{more}, which the model was trained with.{hint}")


def _lacks_ids(scan: Scan, name: str, config: Config, had_ids: bool) -> bool:
    """A model that had ids takes any as a sign of them. One that had none needs them all."""
    value = F.expr(sql.present(sql.quoted(name), scan.types[name], config.input.missing))
    with reading(scan.name):
        if had_ids:
            return scan.records.where(value.isNotNull()).isEmpty()
        return not scan.records.where(value.isNull()).isEmpty()
