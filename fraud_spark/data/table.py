"""The one way in: any input as usable rows, rejects, and counts that add up."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.job import Config
from fraud_spark.config.periods import Span, micros, today
from fraud_spark.data import expressions, ids, label_values, notes, opening, sensitive, spans
from fraud_spark.data.extras import Extras, extra_columns
from fraud_spark.data.label_values import YES_NO
from fraud_spark.data.layout import Layout
from fraud_spark.data.parsing import RECORD, STORED, is_parsed
from fraud_spark.data.profiles import same_name, with_profile
from fraud_spark.data.scan import BROKEN, SKIPPED, Scan, reading
from fraud_spark.data.texts import quoted
from fraud_spark.data.typed import PASSES_WHERE, Typed, stored_behind, with_wanted
from fraud_spark.errors import BadInput

_ROLES = (names.ID, names.TIME, names.LABEL, names.AMOUNT, names.OUTCOME_TIME, names.RUNNING)
_FAULT = "_fault"
"""Null for a usable row; otherwise skipped, filtered, or the reason for rejecting it."""
_SKIP, _FILTER = "skipped", "filtered"
_REASONS_KEPT = 20
_WORTH_SPREADING_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Counts:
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
class Table:
    rows: DataFrame
    rejects: DataFrame
    layout: Layout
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

    def count(self, classes: bool = True) -> Counts:
        """One pass. Raises BadInput for a label that is neither bad nor good, or lost digits."""
        label, time = F.col(names.LABEL) if classes else F.lit(None), F.unix_micros(names.TIME)
        text = F.col(str(self.layout.label)) if self._strict_label else F.lit(None)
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
            raise ids.digits_are_lost(self.layout.spelling(name), self.name)
        if usable.get("odd"):
            values = label_values.values_of(self._judged.where(F.col(_FAULT).isNull()), text)
            raise label_values.not_a_label(self.layout.spelt[str(self.layout.label)], values)
        rows = {fault: group["rows"] for fault, group in groups.items()}
        reasons = {f: count for f, count in rows.items() if f not in (None, _SKIP, _FILTER)}
        return Counts(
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
        layout = self.layout
        stored = set(stored_behind(columns, layout, layout.saved_profile)) - set(layout.patchy)
        return self._scan.file_lacking(sorted(stored), self._judged.where(PASSES_WHERE))

    def check_ids(self) -> None:
        """Raises BadInput for an id that occurs twice."""
        if self.layout.id is None:
            return
        with reading(self.name):
            found = ids.repeated(self._judged.where(F.col(_FAULT).isNull()), self._id_key)
        if found:
            raise self.repeated_id(*found)

    def repeated_id(self, value: str, count: int) -> BadInput:
        shown = sensitive.MASK if self.layout.id in self.layout.sensitive else value
        return BadInput(
            f'columns.id is "{self.layout.spelling(str(self.layout.id))}", but the id '
            f'"{sensitive.redacted(shown):.80}" occurs {count:,} times in {self.name}. Remove the '
            "duplicates, or train with `columns.id: null` to have ids made from the rows."
        )


def read_table(
    spark: SparkSession,
    config: Config,
    *,
    origin: str | DataFrame | None = None,
    layout: Layout | None = None,
    span: Span = (None, None),
    every_column: bool = False,
    extras: Extras = (),
) -> Table:
    """Read the configured input, or `origin` in its place, by `layout` or by one chosen now."""
    config = with_profile(config)
    choosing = layout is None
    # A model that had no labels learns how they are spelt when they arrive.
    reads_words = layout is None or not layout.label or layout.lacks_good_words
    if layout and layout.missing:
        missing = {"missing": [*layout.missing, *config.input.missing]}
        config = config.model_copy(update={"input": config.input.model_copy(update=missing)})
    asked = [extra.name for extra in extras]
    if layout is None:
        typed = opening.open_new(spark, config, origin, span)
    else:
        typed = opening.open_known(spark, config, origin, span, layout, every_column, asked)
    shown = _shown(typed, every_column)
    known = {*typed.parser.scan.spelt, *typed.layout.spelt}
    where, filters = expressions.resolved(config.input.where or "", known)
    undated = _day_scored(config, span) if every_column or not choosing else None
    used = [*opening.in_use(typed.layout), *filters, *(extra.column(typed) for extra in extras)]
    values = typed.values(
        {*shown, *used},
        undated if typed.profile.scores_undated else None,
        raw=[extra.column(typed) for extra in extras if extra.form == "own"],
        recorded=_recorded(typed, used),
    )
    values = with_wanted(values, where or None, "input.where")
    if reads_words or _spelt_otherwise(typed, config):
        typed = _with_label_words(typed, values, config)
    values = values.withColumns(typed.roles(values))
    if typed.layout.time and span != (None, None):
        values = values.where(spans.within(F.col(names.TIME), span) | F.isnull(names.TIME))
    strict = choosing and config.columns.negative is None
    return _table(typed, values, shown, filters, choosing, strict, extras)


def _shown(typed: Typed, every_column: bool) -> list[str]:
    layout, stored = typed.layout, typed.parser.scan.spelt
    used = [*layout.numbers, *layout.categories, *layout.entities, *layout.rule_columns]
    if every_column:
        return list(dict.fromkeys([*stored, *typed.profile.recipes_for(stored), *layout.derived]))
    return used


def _recorded(typed: Typed, used: Collection[str]) -> list[str]:
    """The columns that `rejects` may hold."""
    stored = stored_behind(used, typed.layout, typed.profile)
    return [name for name in stored if name not in typed.layout.sensitive]


def _day_scored(config: Config, span: Span) -> int:
    return micros(today(config.timezone), config.timezone) if span[0] is None else span[0]


def _spelt_otherwise(typed: Typed, config: Config) -> bool:
    """Whether one of this table and the model's is `clean`, which has applied `positive`."""
    positive, negative = config.columns.positive, config.columns.negative
    if positive is None or typed.has_ingested_label:
        return positive is not None
    return typed.layout.label_words == YES_NO and not label_values.is_yes_no(positive, negative)


def _with_label_words(typed: Typed, values: DataFrame, config: Config) -> Typed:
    label, positive, profile = typed.layout.label, config.columns.positive, typed.profile
    words = profile.label_words if same_name(label, profile.columns.label) else None
    if positive is not None and typed.has_ingested_label:
        words = YES_NO
    elif label and positive is not None:
        rows = values.where(F.col(PASSES_WHERE) & ~F.col(SKIPPED) & ~F.col(BROKEN))
        with reading(typed.parser.scan.name):
            found = label_values.values_of(rows, F.col(label))
        words = label_values.words_for(
            positive, config.columns.negative, found, typed.parser.scan.spelt[label]
        )
    return replace(typed, layout=typed.layout.model_copy(update={"label_words": words}))


def _table(
    typed: Typed,
    values: DataFrame,
    shown: list[str],
    filters: list[str],
    choosing: bool,
    strict_label: bool,
    extras: Extras,
) -> Table:
    layout, parser, scan = typed.layout, typed.parser, typed.parser.scan
    roles = [layout.time, layout.amount, layout.outcome_time if choosing else None]
    checked = [n for n in stored_behind([*roles, *shown], layout, typed.profile) if n in scan.spelt]
    parses = bool(scan.delimiter) or any(is_parsed(layout.kinds[n], scan.types[n]) for n in checked)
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
    told = [*parser.notes, *(notes.layout_notes(layout, parser.sample) if choosing else ())]
    told += notes.file_notes(scan, opening.in_use(layout))
    return Table(
        _spread(rows, scan.size) if layout.id else ids.numbered(rows),
        rejects,
        layout,
        told,
        costly=parses or not layout.id,
        version=scan.version,
        name=scan.name,
        _scan=scan,
        _judged=judged,
        _strict_label=strict_label and bool(layout.label) and not typed.statuses,
        _id_key=F.col(f"{STORED}{layout.id}") if typed.has_whole_ids else F.xxhash64(names.ID),
        _rounded=_rounded(typed, values),
    )


def _reject_id(typed: Typed, values: DataFrame) -> Column:
    """The cells of a broken line may have shifted, so it has an id only if its record shows one."""
    name, no_id = typed.layout.id, F.lit(None).cast("string")
    if name is None:
        return no_id
    recorded = name in values.select(f"{RECORD}.*").columns
    trusted = F.col(RECORD)[name].isNotNull() if recorded else F.lit(False)
    return F.when(~F.col(BROKEN) | trusted, F.col(names.ID))


def _rounded(typed: Typed, values: DataFrame) -> Column:
    layout, stored = typed.layout, typed.parser.scan.types
    keys = filter(None, (layout.id, *layout.entities))
    types = {name: stored.get(name) or values.schema[name].dataType for name in keys}
    found = [
        F.when(ids.lost_digits(F.col(name), kind), name)
        for name, kind in types.items()
        if ids.may_lose_digits(kind)
    ]
    return F.coalesce(*found, F.lit(None).cast("string"))


def _spread(rows: DataFrame, csv_bytes: int) -> DataFrame:
    """One task has to parse a gzipped file, but all of them can share the work that follows."""
    tasks = rows.sparkSession.sparkContext.defaultParallelism
    few_files = csv_bytes > _WORTH_SPREADING_BYTES and len(rows.inputFiles()) < tasks
    return rows.repartition(tasks, names.ID) if few_files else rows


def _fault(typed: Typed, checked: Collection[str], filters: list[str], choosing: bool) -> Column:
    """A row is filtered only if the columns that the filter reads could be read."""
    layout, parser = typed.layout, typed.parser
    faults = [
        F.when(F.col(SKIPPED), _SKIP),
        F.when(F.col(BROKEN), "the line has more or fewer fields than the header"),
        parser.unreadable(stored_behind(filters, layout, typed.profile)),
        F.when(~F.coalesce(PASSES_WHERE, F.lit(False)), _FILTER),
        parser.unreadable(checked),
    ]
    if layout.id:
        stored = F.col(f"{STORED}{layout.id}" if typed.has_whole_ids else names.ID)
        faults.append(F.when(stored.isNull(), f"{layout.id} is empty"))
    if layout.time:
        faults.append(F.when(F.col(names.TIME).isNull(), f"{layout.time} holds no time"))
    if layout.label and typed.statuses and choosing:
        unknown = F.col(names.LABEL).isNull() & ~F.col(names.RUNNING)
        odd = unknown & F.col(layout.label).isNotNull()
        faults.append(F.when(odd, f"{layout.label} is not a known status"))
    return F.coalesce(*faults)


def _outputs(typed: Typed, values: DataFrame, shown: list[str]) -> list[str]:
    layout = typed.layout
    text = {*layout.categories, *layout.entities}
    # A status says more than 0 or 1 can, so it stays as it is.
    label = None if typed.statuses else layout.label
    return [
        f"{names.LABEL if n == label else typed.output(values, n, n in text)} AS {quoted(n)}"
        for n in shown
    ]
