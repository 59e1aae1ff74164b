"""The one way in: any input as usable rows, rejects, and counts that add up."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.data import ids
from fraud_spark.data.extra_columns import ExtraColumns, extra_columns
from fraud_spark.data.labels import values
from fraud_spark.data.labels.values import YES_NO, not_a_label, values_of, words_for
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.column_parser import RECORD, STORED, is_parsed
from fraud_spark.data.parsing.row_parser import PASSES_WHERE, RowParser, source_columns, with_filter
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.profiles import same_name, with_profile
from fraud_spark.data.schema import notes, resolve, sensitive
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.scan import BROKEN, SKIPPED, Scan, reading
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.runtime.clock import to_micros, today
from fraud_spark.runtime.cluster import default_parallelism

_ROLES = (names.ID, names.TIME, names.LABEL, names.AMOUNT, names.OUTCOME_TIME, names.RUNNING)
_FAULT = "_fault"
"""Null for a usable row; otherwise skipped, filtered, or the reason for rejecting it."""
_SKIP, _FILTER = "skipped", "filtered"
_REASONS_KEPT = 20
_WORTH_SPREADING_BYTES = 4 * 2**20


@dataclass(frozen=True)
class RowCounts:
    rows_in: int
    usable: int
    rejected: int
    filtered: int
    skipped: int
    undated: int
    """The rejects that have no readable time."""
    bad: int
    good: int
    first_micros: int | None
    last_micros: int | None
    reasons: dict[str, int]
    """The commonest reasons for a reject, commonest first."""


@dataclass(frozen=True)
class InputTable:
    rows: DataFrame
    rejects: DataFrame
    schema: InputSchema
    notes: list[str]
    costly: bool
    """Whether computing `rows` again means parsing text or a shuffle."""
    version: str | None
    name: str
    _scan: Scan = field(repr=False)
    _judged: DataFrame = field(repr=False)
    _strict_label: bool = field(repr=False)
    _id_key: Column = field(repr=False)
    _rounded: Column = field(repr=False)
    """The name of an id or entity column whose value has lost digits, or null."""

    def count(self, classes: bool = True) -> RowCounts:
        """One pass. Raises BadInput for a label that is neither bad nor good, or lost digits."""
        label, time = F.col(names.LABEL) if classes else F.lit(None), F.unix_micros(names.TIME)
        text = F.col(str(self.schema.label)) if self._strict_label else F.lit(None)
        tallies = self._judged.groupBy(_FAULT).agg(
            F.count("*").alias("rows"),
            F.count_if(label == 1).alias("bad"),
            F.count_if(label == 0).alias("good"),
            F.count_if(label.isNull() & text.isNotNull()).alias("odd"),
            F.count_if(time.isNull()).alias("undated"),
            F.min(time).alias("first"),
            F.max(time).alias("last"),
            F.max(self._rounded).alias("rounded"),
        )
        with reading(self.name):
            groups = {row[_FAULT]: row.asDict() for row in tallies.collect()}
        usable = groups.get(None, {})
        if name := usable.get("rounded"):
            raise ids.digits_are_lost(self.schema.original_name(name), self.name)
        if usable.get("odd"):
            values = values_of(self._judged.where(F.col(_FAULT).isNull()), text)
            raise not_a_label(self.schema.original_names[str(self.schema.label)], values)
        rows = {fault: group["rows"] for fault, group in groups.items()}
        reasons = {f: count for f, count in rows.items() if f not in (None, _SKIP, _FILTER)}
        return RowCounts(
            rows_in=sum(rows.values()),
            usable=rows.get(None, 0),
            rejected=sum(reasons.values()),
            filtered=rows.get(_FILTER, 0),
            skipped=rows.get(_SKIP, 0),
            undated=sum(groups[fault]["undated"] for fault in reasons),
            bad=usable.get("bad", 0),
            good=usable.get("good", 0),
            first_micros=usable.get("first"),
            last_micros=usable.get("last"),
            reasons=dict(sorted(reasons.items(), key=lambda r: (-r[1], r[0]))[:_REASONS_KEPT]),
        )

    def file_lacking(self, columns: Iterable[str | None]) -> tuple[str, str] | None:
        """A file of these rows that lacks a column behind one of these, and that column."""
        schema = self.schema
        stored = set(source_columns(columns, schema, schema.saved_profile)) - set(schema.patchy)
        return self._scan.file_lacking(sorted(stored), self._judged.where(PASSES_WHERE))

    def check_ids(self) -> None:
        """Raises BadInput for an id that occurs twice."""
        if self.schema.id is None:
            return
        with reading(self.name):
            found = ids.find_duplicate(self._judged.where(F.col(_FAULT).isNull()), self._id_key)
        if found:
            raise self.repeated_id(*found)

    def repeated_id(self, value: str, count: int) -> BadInput:
        shown = sensitive.MASK if self.schema.id in self.schema.sensitive else value
        return BadInput(
            f'columns.id is "{self.schema.original_name(str(self.schema.id))}", but the id '
            f'"{sensitive.redacted(shown):.80}" occurs {count:,} times in {self.name}. Remove the '
            "duplicates, or train with `columns.id: null` to have ids made from the rows."
        )


def read_table(
    spark: SparkSession,
    config: Config,
    *,
    origin: str | DataFrame | None = None,
    schema: InputSchema | None = None,
    span: Span = (None, None),
    every_column: bool = False,
    extras: ExtraColumns = (),
) -> InputTable:
    """Read the configured input, or `origin` in its place, by `layout` or by one chosen now."""
    config = with_profile(config)
    choosing = schema is None
    # A model that had no labels learns how they are spelt when they arrive.
    reads_words = schema is None or not schema.label or schema.lacks_good_words
    if schema and schema.missing:
        missing = {"missing": [*schema.missing, *config.input.missing]}
        config = config.model_copy(update={"input": config.input.model_copy(update=missing)})
    asked = [extra.name for extra in extras]
    if schema is None:
        typed = resolve.open_new(spark, config, origin, span)
    else:
        typed = resolve.open_known(spark, config, origin, span, schema, every_column, asked)
    shown = _shown(typed, every_column)
    known = {*typed.parser.scan.original_names, *typed.schema.original_names}
    where, filters = expressions.resolve_names(config.input.where or "", known)
    undated = _day_scored(config, span) if every_column or not choosing else None
    used = [*resolve.in_use(typed.schema), *filters, *(extra.column(typed) for extra in extras)]
    values = typed.values(
        {*shown, *used},
        undated if typed.profile.scores_undated else None,
        raw=[extra.column(typed) for extra in extras if extra.form == "own"],
        recorded=_recorded(typed, used),
    )
    values = with_filter(values, where or None, "input.where")
    if reads_words or _spelt_otherwise(typed, config):
        typed = _with_label_words(typed, values, config)
    values = values.withColumns(typed.roles(values))
    if typed.schema.time and span != (None, None):
        values = values.where(pruning.within(F.col(names.TIME), span) | F.isnull(names.TIME))
    strict = choosing and config.columns.negative is None
    return _table(typed, values, shown, filters, choosing, strict, extras)


def _shown(typed: RowParser, every_column: bool) -> list[str]:
    schema, stored = typed.schema, typed.parser.scan.original_names
    used = [*schema.numbers, *schema.categories, *schema.entities, *schema.rule_columns]
    if every_column:
        return list(dict.fromkeys([*stored, *typed.profile.recipes_for(stored), *schema.derived]))
    return used


def _recorded(typed: RowParser, used: Collection[str]) -> list[str]:
    """The columns that `rejects` may hold."""
    stored = source_columns(used, typed.schema, typed.profile)
    return [name for name in stored if name not in typed.schema.sensitive]


def _day_scored(config: Config, span: Span) -> int:
    return to_micros(today(config.timezone), config.timezone) if span[0] is None else span[0]


def _spelt_otherwise(typed: RowParser, config: Config) -> bool:
    """Whether one of this table and the model's is `clean`, which has applied `positive`."""
    positive, negative = config.columns.positive, config.columns.negative
    if positive is None or typed.has_ingested_label:
        return positive is not None
    return typed.schema.label_words == YES_NO and not values.is_yes_no(positive, negative)


def _with_label_words(typed: RowParser, values: DataFrame, config: Config) -> RowParser:
    label, positive, profile = typed.schema.label, config.columns.positive, typed.profile
    words = profile.label_words if same_name(label, profile.columns.label) else None
    if positive is not None and typed.has_ingested_label:
        words = YES_NO
    elif label and positive is not None:
        rows = values.where(F.col(PASSES_WHERE) & ~F.col(SKIPPED) & ~F.col(BROKEN))
        with reading(typed.parser.scan.name):
            found = values_of(rows, F.col(label))
        words = words_for(
            positive, config.columns.negative, found, typed.parser.scan.original_names[label]
        )
    return replace(typed, schema=typed.schema.model_copy(update={"label_words": words}))


def _table(
    typed: RowParser,
    values: DataFrame,
    shown: list[str],
    filters: list[str],
    choosing: bool,
    strict_label: bool,
    extras: ExtraColumns,
) -> InputTable:
    schema, parser, scan = typed.schema, typed.parser, typed.parser.scan
    roles = [schema.time, schema.amount, schema.outcome_time if choosing else None]
    checked = [
        n
        for n in source_columns([*roles, *shown], schema, typed.profile)
        if n in scan.original_names
    ]
    parses = bool(scan.delimiter) or any(is_parsed(schema.kinds[n], scan.types[n]) for n in checked)
    fault = _fault(typed, checked, filters, choosing)
    if parses:
        # Spark would copy every parse into a filter on this column. It leaves alone a column
        # that it takes to be random.
        fault = F.when(F.spark_partition_id() >= 0, fault)
    judged = values.withColumn(_FAULT, fault)
    usable = values.where(PASSES_WHERE).withColumn(_FAULT, fault).where(F.col(_FAULT).isNull())
    rows = usable.selectExpr(
        *_ROLES, *_outputs(typed, values, shown), *extra_columns(extras, typed, usable)
    )
    rejects = judged.where(~F.col(_FAULT).isin(_SKIP, _FILTER)).select(
        _reject_id(typed, values).alias("id"),
        F.col(_FAULT).alias("reason"),
        F.to_json(RECORD).alias("record"),
    )
    told = [*parser.notes, *(notes.schema_notes(schema, parser.sample) if choosing else ())]
    told += notes.file_notes(scan, resolve.in_use(schema))
    return InputTable(
        _spread(rows, scan.size) if schema.id else ids.numbered(rows),
        rejects,
        schema,
        told,
        costly=parses or not schema.id,
        version=scan.version,
        name=scan.name,
        _scan=scan,
        _judged=judged,
        _strict_label=strict_label and bool(schema.label) and not typed.statuses,
        _id_key=F.col(f"{STORED}{schema.id}") if typed.has_whole_ids else F.xxhash64(names.ID),
        _rounded=_rounded(typed, values),
    )


def _reject_id(typed: RowParser, values: DataFrame) -> Column:
    """The cells of a broken line may have shifted, so it has an id only if its record shows one."""
    name, no_id = typed.schema.id, F.lit(None).cast("string")
    if name is None:
        return no_id
    recorded = name in values.select(f"{RECORD}.*").columns
    trusted = F.col(RECORD)[name].isNotNull() if recorded else F.lit(False)
    return F.when(~F.col(BROKEN) | trusted, F.col(names.ID))


def _rounded(typed: RowParser, values: DataFrame) -> Column:
    schema, stored = typed.schema, typed.parser.scan.types
    keys = filter(None, (schema.id, *schema.entities))
    types = {name: stored.get(name) or values.schema[name].dataType for name in keys}
    found = [
        F.when(ids.lost_digits(F.col(name), kind), name)
        for name, kind in types.items()
        if ids.may_lose_digits(kind)
    ]
    return F.coalesce(*found, F.lit(None).cast("string"))


def _spread(rows: DataFrame, csv_bytes: int) -> DataFrame:
    """One task has to parse a gzipped file, but all of them can share the work that follows."""
    tasks = default_parallelism(rows.sparkSession)
    few_files = csv_bytes > _WORTH_SPREADING_BYTES and len(rows.inputFiles()) < tasks
    return rows.repartition(tasks, names.ID) if few_files else rows


def _fault(
    typed: RowParser, checked: Collection[str], filters: list[str], choosing: bool
) -> Column:
    """A row is filtered only if the columns that the filter reads could be read."""
    schema, parser = typed.schema, typed.parser
    faults = [
        F.when(F.col(SKIPPED), _SKIP),
        F.when(F.col(BROKEN), "the line has more or fewer fields than the header"),
        parser.unreadable(source_columns(filters, schema, typed.profile)),
        F.when(~F.coalesce(PASSES_WHERE, F.lit(False)), _FILTER),
        parser.unreadable(checked),
    ]
    if schema.id:
        stored = F.col(f"{STORED}{schema.id}" if typed.has_whole_ids else names.ID)
        faults.append(F.when(stored.isNull(), f"{schema.id} is empty"))
    if schema.time:
        faults.append(F.when(F.col(names.TIME).isNull(), f"{schema.time} holds no time"))
    if schema.label and typed.statuses and choosing:
        unknown = F.col(names.LABEL).isNull() & ~F.col(names.RUNNING)
        odd = unknown & F.col(schema.label).isNotNull()
        faults.append(F.when(odd, f"{schema.label} is not a known status"))
    return F.coalesce(*faults)


def _outputs(typed: RowParser, values: DataFrame, shown: list[str]) -> list[str]:
    schema = typed.schema
    text = {*schema.categories, *schema.entities}
    # A status says more than 0 or 1 can, so it stays as it is.
    label = None if typed.statuses else schema.label
    return [
        f"{names.LABEL if n == label else typed.output(values, n, n in text)} AS {quoted(n)}"
        for n in shown
    ]
