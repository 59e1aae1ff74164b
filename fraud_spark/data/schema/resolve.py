"""Opens a table and settles how it is read: by a schema inferred now, or by a model's own."""

from collections.abc import Iterable
from dataclasses import replace

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from fraud_spark.config import column_names
from fraud_spark.config.input import MissingValues
from fraud_spark.config.job import Config, ModelConfig
from fraud_spark.config.periods import Span
from fraud_spark.data.parsing import expressions, sql
from fraud_spark.data.parsing.column_parser import ColumnParser, is_parsed
from fraud_spark.data.parsing.na_values import with_na_values
from fraud_spark.data.parsing.row_parser import source_columns
from fraud_spark.data.parsing.sample import Sample, first_values, take_sample, with_rare_values
from fraud_spark.data.profiles import get_profile, same_name
from fraud_spark.data.schema import column_types, exclusions, sensitive
from fraud_spark.data.schema.infer import infer_schema
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.reader import Origin, open_source
from fraud_spark.data.sources.scan import Scan, reading
from fraud_spark.data.tables import schema as side
from fraud_spark.data.tables.parser import JoiningParser, lineage
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile
from fraud_spark.inference.bundle.input_schema import InputSchema


def infer_parser(spark: SparkSession, config: Config, origin: Origin, span: Span) -> JoiningParser:
    """Infer the schema from a sample."""
    profile = get_profile(config.input.profile)
    scan = _open(spark, config, origin, profile, profile.names)
    scan = scan.making_way_for(config.columns.derived)
    time, unit = scan.find(config.columns.time), config.columns.time_unit
    scan = _prune(scan, config, InputSchema(time=time, time_unit=unit, saved_profile=profile), span)
    tables = side.open_tables(spark, config, side.joined_tables(config), InputSchema(), span)
    joined, sample = side.beside(scan, _sample(scan, config, profile), tables)
    schema = infer_schema(joined, sample, side.for_inference(config, tables), profile)
    schema = with_na_values(schema, scan, sample)
    schema, tables = side.as_inferred(schema, tables, scan, config.columns)
    kinds = {name: schema.kinds[name] for name in scan.original_names}
    columns = ColumnParser(scan, sample, config.input, kinds, schema=schema)
    parser = JoiningParser(columns, schema, tables).with_schema(
        decimal=columns.decimal,
        date_order=columns.date_order,
        partial_columns=list(scan.partial_columns),
    )
    if schema.id in sample.values:
        filled = sample.values[str(schema.id)].total()
        # A profile's table may join years that were published with ids and without.
        partial = same_name(schema.id, profile.columns.id) and filled < 0.99 * sample.rows
        if sample.rows and (partial or not filled):
            parser = parser.with_schema(id=None)
    parser = exclusions.without_excluded(parser, config.columns)
    return parser.with_schema(rule_columns=_rule_columns(parser.schema, config.models.values()))


def parser_for(
    spark: SparkSession,
    config: Config,
    origin: Origin,
    span: Span,
    schema: InputSchema,
    inputs: list[str],
    extra_names: list[str],
) -> JoiningParser:
    """Read by the schema of training. Only values that come as text are sampled.

    A side table is opened only if one of these `inputs` or extras needs it.
    """
    profile, own = schema.saved_profile, (n for n in schema.kinds if not schema.table_of(n))
    scan = _open(spark, config, origin, profile, {*profile.names, *own})
    scan = scan.named_as(schema.original_names).drop(schema.derived)
    had_ids, missing = schema.id is not None, config.input.missing
    schema = _adapt_roles(schema, scan, config)
    _check_present(schema, scan)
    scan = _prune(scan, config, schema, span)
    if schema.id in scan.original_names and _lacks_ids(scan, str(schema.id), missing, had_ids):
        schema = schema.model_copy(update={"id": None})

    where = config.input.where or ""
    known = schema.original_names | scan.original_names
    named = [column_names.find(name, known) for name in extra_names]
    named += expressions.resolve_names(where, known)[1]
    needed = side.needed_tables(
        config, schema, [*inputs, schema.amount, *named], [*extra_names, where]
    )
    tables = side.open_tables(spark, config, needed, schema, span)
    schema, tables = side.with_tables(schema, tables, scan)

    extras = [*named, *(key for table in tables.values() for key in table.schema.key)]
    used = {
        *source_columns(lineage([*schema.used_columns, *extras], schema), schema, profile),
        *(() if schema.id else schema.identity),
        *extras,
    }
    present = [name for name in scan.original_names if name in used]
    new = [name for name in present if name not in schema.kinds]
    sampled = {n for n in present if n in new or is_parsed(schema.kinds[n], scan.types[n])}
    sampled |= {n for pair in profile.percentages.items() if pair[0] in used for n in pair}
    sample = take_sample(scan, [name for name in scan.original_names if name in sampled], missing)
    kinds = schema.kinds | {n: column_types.infer_type(n, scan.types[n], sample) for n in new}
    contents = schema.sensitive | exclusions.find_sensitive(new, scan.original_names, sample.values)
    schema = schema.model_copy(update={"kinds": kinds, "sensitive": contents})
    formats = schema.decimal, schema.date_order
    columns = ColumnParser(scan, sample, config.input, kinds, *formats, schema)
    return JoiningParser(columns, schema, tables)


def _rule_columns(schema: InputSchema, models: Iterable[ModelConfig]) -> list[str]:
    """A rule on the outcome is refused later, with the other faults of rules."""
    rules = [model.params.get("conditions", {}) for model in models if model.kind == "rules"]
    reads = {
        name
        for conditions in rules
        for condition in conditions.values()
        for name in expressions.resolve_names(str(condition), schema.original_names)[1]
    }
    return sorted(reads - {*schema.outcome_columns, *schema.inputs})


def _open(
    spark: SparkSession, config: Config, origin: Origin, profile: DatasetProfile, wanted: set[str]
) -> Scan:
    scan = open_source(spark, config.input, origin).matched(wanted, profile.aliases)
    if scan.ingested:
        scan = scan.drop(set(map(column_names.normalize, config.columns.derived)) - wanted)
        scan = scan.drop(side.stale_columns(scan, config) - wanted)
    if config.input.date_partition and origin is None:
        scan.require("input.date_partition", config.input.date_partition)
    time = profile.columns.time
    if profile.scores_undated and time and time not in scan.original_names:
        return scan.with_empty(time)
    return scan


def _sample(scan: Scan, config: Config, profile: DatasetProfile) -> Sample:
    """Of a stored number it only matters whether it is ever filled, which rarely takes a pass."""
    columns, missing, stored = config.columns, config.input.missing, scan.original_names
    studied = [columns.id, columns.time, columns.outcome_time, *columns.types, *profile.kinds]
    always_sampled = set(map(scan.find, studied))
    numbers = [name for name in stored if column_types.stored_type(scan.types[name]) == "number"]
    seen = first_values(scan, [name for name in numbers if name not in always_sampled])
    # A few numbers can pass for card numbers by chance.
    seen = {name: values for name, values in seen.items() if not sensitive.has_any(values)}
    sample = take_sample(scan, [name for name in stored if name not in seen], missing)
    unused = set(map(scan.find, (*columns.exclude, columns.id)))
    listed = set(map(scan.find, (*columns.allow, *(columns.features or ()))))
    candidates = [
        n
        for n in sample.values
        if n not in unused and (n in listed or not profile.exclusion_reason(n))
    ]
    sample = with_rare_values(sample, scan, candidates, missing)
    return replace(sample, values=sample.values | seen)


def _prune(scan: Scan, config: Config, schema: InputSchema, span: Span) -> Scan:
    if span == (None, None) or not (schema.time or config.columns.time):
        return scan
    if partition := scan.find(config.input.date_partition):
        scan = scan.where(pruning.in_partitions(partition, span, config.timezone))
    if schema.time in scan.original_names and not schema.saved_profile.scores_undated:
        near = pruning.near(scan, str(schema.time), schema.time_unit, span)
        scan = scan.where(None if near is None else near | F.isnull(str(schema.time)))
    return scan


def _adapt_roles(schema: InputSchema, scan: Scan, config: Config) -> InputSchema:
    """Less the roles that this table may lack and does, and with those that training lacked."""
    kinds, stored = dict(schema.kinds), scan.original_names
    update: dict[str, object] = {
        role: None for role in ("label", "outcome_time") if getattr(schema, role) not in stored
    }
    if config.labels:
        update["label"] = None
    elif not schema.label and (label := scan.find(config.columns.label)):
        if label in (*schema.numbers, *schema.categories):
            raise BadInput(f'columns.label is "{stored[label]}", which is a feature of this model.')
        update["label"], kinds[label] = label, "category"
    if schema.id not in stored and same_name(schema.id, schema.saved_profile.columns.id):
        update["id"] = None
    if not schema.id and (id_column := scan.find(config.columns.id)):
        update["id"], kinds[id_column] = id_column, "text"
    return schema.model_copy(update=update | {"kinds": kinds})


def _check_present(schema: InputSchema, scan: Scan) -> None:
    own = [name for name, joined in lineage(schema.used_columns, schema).items() if not joined]
    needed = source_columns(own, schema, schema.saved_profile)
    absent = [schema.original_name(name) for name in needed if name not in scan.original_names]
    if absent:
        listed = ", ".join(f'"{name}"' for name in absent[:10])
        more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
        new = [original for n, original in scan.original_names.items() if n not in schema.kinds]
        hint = did_you_mean(absent[0], new) or " Add what is missing, or train without it."
        raise BadInput(f"{scan.name} lacks {listed}{more}, which the model was trained with.{hint}")


def _lacks_ids(scan: Scan, name: str, missing: MissingValues, had_ids: bool) -> bool:
    """A model that had ids takes any as a sign of them. One that had none needs them all."""
    value = F.expr(
        sql.present(sql.quoted(name), scan.types[name], scan.missing_values(missing)[name])
    )
    with reading(scan.name):
        if had_ids:
            return scan.records.where(value.isNotNull()).isEmpty()
        return not scan.records.where(value.isNull()).isEmpty()
