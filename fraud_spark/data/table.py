"""The one way in: any input as usable rows, rejects, and counts that add up."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.input import ColumnsConfig
from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span
from fraud_spark.data import ids, rejects
from fraud_spark.data.extra_columns import ExtraColumns, extra_sql
from fraud_spark.data.labels import values
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.column_parser import STORED, is_parsed
from fraud_spark.data.parsing.row_parser import PASSES_WHERE, RowParser, source_columns, with_filter
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.profiles import same_name, with_profile
from fraud_spark.data.rejects import FILTER, REASON, SKIP
from fraud_spark.data.schema import dates, notes, resolve, sensitive
from fraud_spark.data.schema.aggregates import with_aggregate_columns
from fraud_spark.data.schema.clean_columns import clean_columns
from fraud_spark.data.sources import pruning
from fraud_spark.data.sources.reader import Origin
from fraud_spark.data.sources.scan import BROKEN, SKIPPED, Scan, reading
from fraud_spark.data.tables.checks import check_table
from fraud_spark.data.tables.events import with_events_tables
from fraud_spark.data.tables.parser import JoiningParser, lineage
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.runtime.clock import to_micros, today
from fraud_spark.runtime.cluster import default_parallelism

_ROLES = (names.ID, names.TIME, names.LABEL, names.AMOUNT, names.OUTCOME_TIME, names.RUNNING)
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
    """The most frequent reasons for a reject, in that order."""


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
    _all_rows: DataFrame = field(repr=False)
    _id_key: Column = field(repr=False)
    _rounded: Column = field(repr=False)
    """The name of an id or entity column whose value has lost digits, or null."""
    _select: Callable[[DataFrame], DataFrame] = field(repr=False)
    """From some of all the rows to the columns of `rows`."""
    _strict_label: str | None = None
    """The label's column, where a value that is neither bad nor good is an error."""

    def count(self, classes: bool = True) -> RowCounts:
        """One pass. Raises BadInput for a label that is neither bad nor good, or lost digits."""
        label, time = F.col(names.LABEL) if classes else F.lit(None), F.unix_micros(names.TIME)
        text = F.col(self._strict_label) if self._strict_label else F.lit(None)
        counts = self._all_rows.groupBy(REASON).agg(
            F.count("*").alias("rows"),
            F.count_if(label == 1).alias("bad"),
            F.count_if(label == 0).alias("good"),
            F.count_if(label.isNull() & text.isNotNull()).alias("unmapped"),
            F.count_if(time.isNull()).alias("undated"),
            F.min(time).alias("first"),
            F.max(time).alias("last"),
            F.max(self._rounded).alias("rounded"),
        )
        with reading(self.name):
            groups = {row[REASON]: row.asDict() for row in counts.collect()}
        usable = groups.get(None, {})
        if name := usable.get("rounded"):
            raise ids.digits_are_lost(self.schema.original_name(name), self.name)
        if usable.get("unmapped"):
            labels = values.distinct_labels(self._all_rows.where(F.col(REASON).isNull()), text)
            raise values.not_a_label(self.schema.original_names[str(self.schema.label)], labels)
        rows = {reason: group["rows"] for reason, group in groups.items()}
        reasons = {r: count for r, count in rows.items() if r not in (None, SKIP, FILTER)}
        return RowCounts(
            rows_in=sum(rows.values()),
            usable=rows.get(None, 0),
            rejected=sum(reasons.values()),
            filtered=rows.get(FILTER, 0),
            skipped=rows.get(SKIP, 0),
            undated=sum(groups[reason]["undated"] for reason in reasons),
            bad=usable.get("bad", 0),
            good=usable.get("good", 0),
            first_micros=usable.get("first"),
            last_micros=usable.get("last"),
            reasons=dict(sorted(reasons.items(), key=lambda r: (-r[1], r[0]))[:_REASONS_KEPT]),
        )

    def rows_and_faults(self) -> DataFrame:
        """`rows`, and with no time the dated ones that are rejected or have lost digits. A pass
        that meets none of those has no need of `count`."""
        time, reason = F.col(names.TIME), F.col(REASON)
        judged = F.coalesce(~reason.isin(SKIP, FILTER), F.lit(True)) & time.isNotNull()
        is_sound = reason.isNull() & self._rounded.isNull()
        return self._select(
            self._all_rows.where(judged).withColumn(names.TIME, F.when(is_sound, time))
        )

    def file_lacking(self, columns: Iterable[str | None]) -> tuple[str, str] | None:
        """A file of these rows that lacks a column behind one of these, and that column."""
        schema = self.schema
        stored = set(source_columns(lineage(columns, schema), schema, schema.saved_profile))
        stored -= set(schema.partial_columns)
        return self._scan.file_lacking(sorted(stored), self._all_rows.where(PASSES_WHERE))

    def check_ids(self) -> None:
        """Raises BadInput for an id that occurs twice."""
        if self.schema.id is None:
            return
        with reading(self.name):
            duplicate = ids.find_duplicate(
                self._all_rows.where(F.col(REASON).isNull()), self._id_key
            )
        if duplicate:
            raise self.repeated_id(*duplicate)

    def repeated_id(self, value: str, count: int) -> BadInput:
        shown = sensitive.MASK if self.schema.id in self.schema.sensitive else value
        return BadInput(
            f'columns.id is "{self.schema.original_name(str(self.schema.id))}", but the id '
            f'"{sensitive.redacted(shown):.80}" occurs {count:,} times in {self.name}. Remove the '
            "duplicates, or train with `columns.id: null` to have ids made from the rows."
        )


@dataclass(frozen=True)
class _ParsedRows:
    parser: JoiningParser
    frame: DataFrame
    """Side tables are not joined yet, unless it takes them to judge a row."""
    columns: list[str]
    """All that is read."""
    outputs: list[str]
    extras: ExtraColumns
    filtered_by: list[str]
    """The columns that `input.where` reads."""
    table_notes: list[str]


def read_table(
    spark: SparkSession,
    config: Config,
    *,
    origin: Origin = None,
    schema: InputSchema | None = None,
    span: Span = (None, None),
    extras: ExtraColumns = (),
    joined: Collection[str] | None = None,
    with_dates: bool = False,
) -> InputTable:
    """Read the configured input, or `origin` in its place, by `schema` or by one inferred now.

    Given `joined`, any other input of `schema` that comes from a side table is left out.
    """
    config = with_profile(config)
    if schema is not None:
        takes_join = lineage(schema.inputs, schema)
        inputs = [n for n in schema.inputs if joined is None or n in joined or not takes_join[n]]
        return _read_by_schema(spark, config, origin, schema, span, inputs, extras)
    parser = resolve.infer_parser(spark, config, origin, span)
    parser = dates.with_dates(parser, config) if with_dates else parser
    parser = with_aggregate_columns(parser, config.history.aggregates, config.columns)
    parser = with_events_tables(parser, config)
    parsed = _parse(parser, parser.schema.inputs, extras, config, default_time=None)
    return _training_table(parsed, config, span)


def read_all_columns(spark: SparkSession, config: Config) -> InputTable:
    """Read the configured input by a schema inferred now, with the columns that no model uses."""
    config, span = with_profile(config), (None, None)
    parser = resolve.infer_parser(spark, config, None, span)
    parser, columns = clean_columns(parser, config.input.where)
    parsed = _parse(parser, columns, (), config, _day_scored(config, span))
    return _training_table(parsed, config, span)


def _read_by_schema(
    spark: SparkSession,
    config: Config,
    origin: Origin,
    schema: InputSchema,
    span: Span,
    inputs: list[str],
    extras: ExtraColumns,
) -> InputTable:
    """A label that training never saw is unknown here, and no reason to stop."""
    source = config.input.model_copy(update={"missing": [*schema.missing, *config.input.missing]})
    config = config.model_copy(update={"input": source})
    parser = resolve.parser_for(
        spark, config, origin, span, schema, inputs, [e.name for e in extras]
    )
    parsed = _parse(parser, inputs, extras, config, _day_scored(config, span))
    # A model that had no labels learns what their values mean when they arrive.
    if not schema.knows_labels or _is_labelled_differently(parser, config.columns):
        parsed = _with_label_mapping(parsed, config.columns)
    return _table(parsed, span, [parser.schema.time, parser.schema.amount], (), ())


def _training_table(parsed: _ParsedRows, config: Config, span: Span) -> InputTable:
    """Labels and outcome times are checked too, and the user is told what was inferred."""
    parsed = _with_label_mapping(parsed, config.columns)
    parser, schema = parsed.parser, parsed.parser.schema
    roles = [schema.time, schema.amount, schema.outcome_time]
    inferred = notes.schema_notes(schema, parser.columns.sample)
    table = _table(parsed, span, roles, rejects.status_checks(parser), inferred)
    allows_unknown = config.columns.negative is not None or parser.statuses
    return table if allows_unknown else replace(table, _strict_label=schema.label)


def _parse(
    parser: JoiningParser,
    outputs: list[str],
    extras: ExtraColumns,
    config: Config,
    default_time: int | None,
) -> _ParsedRows:
    schema = parser.schema
    known = schema.original_names | parser.scan.original_names
    where, filtered_by = expressions.resolve_names(config.input.where or "", known)
    skipped = {*schema.inputs} - {*outputs, schema.amount}
    used = [name for name in schema.used_columns if name not in skipped]
    # What cannot be read must reject its row in the look-back as it does on the row's own day.
    used += [name for name in parser.sources(sorted(skipped)) if name in parser.scan.original_names]
    used += [*filtered_by, *(extra.column(parser) for extra in extras)]
    columns = list(dict.fromkeys([*outputs, *used]))
    table_notes = [
        note
        for name, read in parser.side_columns(columns).items()
        for note in check_table(parser.tables[name], read, config.gates)
    ]
    frame = parser.parse_input(
        columns,
        default_time if parser.profile.scores_undated else None,
        raw=[extra.column(parser) for extra in extras if extra.form == "stored"],
        recorded=[name for name in parser.sources(used) if name not in schema.sensitive],
    )
    if parser.side_columns([*filtered_by, schema.amount]):
        frame = parser.join(frame, columns)
    frame = with_filter(frame, where, "input.where")
    return _ParsedRows(parser, frame, columns, outputs, extras, filtered_by, table_notes)


def _day_scored(config: Config, span: Span) -> int:
    return to_micros(today(config.timezone), config.timezone) if span[0] is None else span[0]


def _is_labelled_differently(parser: RowParser, columns: ColumnsConfig) -> bool:
    """Whether one of this table and the model's is `clean`, which has applied `positive`."""
    if columns.positive is None or parser.has_ingested_label:
        return columns.positive is not None
    is_yes_no = values.is_yes_no(columns.positive, columns.negative)
    return parser.schema.label_mapping == values.YES_NO and not is_yes_no


def _with_label_mapping(parsed: _ParsedRows, columns: ColumnsConfig) -> _ParsedRows:
    parser, label, profile = parsed.parser, parsed.parser.schema.label, parsed.parser.profile
    mapping = profile.label_mapping if same_name(label, profile.columns.label) else None
    if columns.positive is not None and parser.has_ingested_label:
        mapping = values.YES_NO
    elif label and columns.positive is not None:
        rows = parsed.frame.where(F.col(PASSES_WHERE) & ~F.col(SKIPPED) & ~F.col(BROKEN))
        with reading(parser.scan.name):
            labels = values.distinct_labels(rows, F.col(label))
        name = parser.scan.original_names[label]
        mapping = values.infer_mapping(columns.positive, columns.negative, labels, name)
    return replace(parsed, parser=parser.with_schema(label_mapping=mapping))


def _table(
    parsed: _ParsedRows,
    span: Span,
    roles: list[str | None],
    label_checks: Sequence[Column],
    schema_notes: Iterable[str],
) -> InputTable:
    """An unreadable value rejects its row if it is in one of the outputs or of `roles`."""
    parser, schema, scan = parsed.parser, parsed.parser.schema, parsed.parser.scan
    frame = parsed.frame.withColumns(parser.role_columns(parsed.frame))
    if schema.time and span != (None, None):
        frame = frame.where(pruning.within(F.col(names.TIME), span) | F.isnull(names.TIME))
    strict = [name for name in (*parsed.outputs, *schema.inputs) if name not in schema.dates]
    checked = [n for n in parser.sources([*roles, *strict]) if n in scan.original_names]
    parses = bool(scan.delimiter) or any(is_parsed(schema.kinds[n], scan.types[n]) for n in checked)
    reason = F.coalesce(*rejects.row_checks(parser, checked, parsed.filtered_by), *label_checks)
    if parses:
        # Spark would copy every parse into a filter on this column. It leaves alone a column
        # that it takes to be random, which saves 40% of a whole `score` of a CSV of 35 columns.
        reason = F.when(F.spark_partition_id() >= 0, reason)
    all_rows = frame.withColumn(REASON, reason)
    usable = frame.where(PASSES_WHERE).withColumn(REASON, reason).where(F.col(REASON).isNull())

    id_key = quoted(f"{STORED}{schema.id}") if parser.has_integer_ids else f"xxhash64({names.ID})"
    keys = [f"bigint({id_key}) AS {names.ID_KEY}"] if schema.id else []

    def select(some: DataFrame) -> DataFrame:
        some = parser.join(some, parsed.columns)
        matched = [quoted(name) for name in some.columns if name.startswith(names.MATCHED)]
        outputs = [*_output_sql(parser, some, parsed.outputs), *matched]
        rows = some.selectExpr(*_ROLES, *keys, *outputs, *extra_sql(parsed.extras, parser, some))
        return _spread(rows, scan.size) if schema.id else ids.number_duplicates(rows)

    file_notes = notes.file_notes(scan, schema.used_columns)
    return InputTable(
        select(usable),
        rejects.select_rejects(all_rows, schema.id),
        schema,
        [*parser.columns.notes, *schema_notes, *file_notes, *parsed.table_notes],
        costly=parses or bool(parser.side_columns(parsed.columns)) or not schema.id,
        version=scan.version,
        name=scan.name,
        _scan=scan,
        _all_rows=all_rows,
        _id_key=F.expr(id_key),
        _rounded=_rounded(parser, frame, parser.keys(parsed.columns)),
        _select=select,
    )


def _rounded(parser: RowParser, frame: DataFrame, table_keys: list[str]) -> Column:
    schema = parser.schema
    named = (schema.id, *schema.entity_columns, *schema.aggregate_keys, *table_keys)
    keys = [name for name in named if name and name in frame.columns]
    types = {name: parser.scan.types.get(name) or frame.schema[name].dataType for name in keys}
    return F.coalesce(*ids.rounding_checks(types), F.lit(None).cast("string"))


def _spread(rows: DataFrame, csv_bytes: int) -> DataFrame:
    """One task has to parse a gzipped file, but all of them can share the work that follows."""
    tasks = default_parallelism(rows.sparkSession)
    few_files = csv_bytes > _WORTH_SPREADING_BYTES and len(rows.inputFiles()) < tasks
    return rows.repartition(tasks, names.ID) if few_files else rows


def _output_sql(parser: RowParser, frame: DataFrame, outputs: list[str]) -> list[str]:
    text = {*parser.schema.categories, *parser.schema.entities}
    # A status says more than 0 or 1 can, so it stays as it is.
    label = None if parser.statuses else parser.schema.label
    return [
        f"{names.LABEL if n == label else parser.output_sql(frame, n, n in text)} AS {quoted(n)}"
        for n in outputs
    ]
