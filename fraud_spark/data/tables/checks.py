"""What must hold for a side table before its rows are used."""

from collections import Counter
from collections.abc import Collection, Sequence

from pyspark.sql import Column, Window
from pyspark.sql import functions as F

from fraud_spark import names
from fraud_spark.config.job import GatesConfig
from fraud_spark.data import ids
from fraud_spark.data.parsing import sql
from fraud_spark.data.parsing.column_parser import instant
from fraud_spark.data.profiles import same_name
from fraud_spark.data.rejects import FILTER, REASON, SKIP
from fraud_spark.data.schema import notes, sensitive
from fraud_spark.data.sources.scan import reading
from fraud_spark.data.tables.side import UNREADABLE, SideTable
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.runtime.threads import run_both

_DAY_SECONDS = 86_400
_NEARLY_ALL = 0.9
_ENOUGH_VERSIONS = 5
_TRUTHS = ("1", "true", "t", "yes", "y", "current", "active")


def check_table(table: SideTable, columns: Collection[str], gates: GatesConfig) -> list[str]:
    """Returns what the user should be told."""
    with reading(table.scan.name):
        faults, _ = run_both(
            lambda: _check_readable(table, columns, gates), lambda: _check_unique(table)
        )
    used = [*table.keys, *columns]
    told = [*table.parser.notes, *notes.file_notes(table.scan, used)]
    if not _is_joined_as_configured(table):
        told.append("The model keeps the `key`, `time` and `delay` that it was trained with.")
    lacking = table.scan.file_lacking([n for n in used if n not in table.schema.partial_columns])
    if lacking and gates.broken_input:
        raise GateFailed(
            f'The table "{table.name}" looks broken: the file {lacking[0]} has no column '
            f'"{lacking[1]}", which the model reads. Export it again or, if it is right, set '
            "gates.broken_input: false."
        )
    return [*faults, *(f'Table "{table.name}": {note}' for note in told)]


def _is_joined_as_configured(table: SideTable) -> bool:
    source, schema = table.source, table.schema
    given = [*source.key, *source.key.values(), *filter(None, [source.time])]
    saved = [*schema.key, *table.keys, *filter(None, [schema.time])]
    same_columns = len(given) == len(saved) and all(map(same_name, given, saved))
    return same_columns and source.delay == schema.delay


def _check_readable(table: SideTable, columns: Collection[str], gates: GatesConfig) -> list[str]:
    """A fault here never rejects a row of the input, whose history would then depend on it."""
    keys = [*table.keys, *(name for name in table.schema.entities if name in columns)]
    rows = table.parse(columns).where(F.isnull(REASON) | ~F.col(REASON).isin(SKIP, FILTER))
    rounded = ids.rounding_checks({name: table.scan.types[name] for name in keys})
    fault, undated = F.coalesce(REASON, UNREADABLE).alias("fault"), F.isnull(names.TIME)
    groups = (
        rows.groupBy(fault)
        .agg(
            F.count("*").alias("rows"),
            F.count_if(undated).alias("undated"),
            F.max(F.coalesce(*rounded, F.lit(None).cast("string"))).alias("rounded"),
        )
        .collect()
    )
    if name := next((group.rounded for group in groups if group.rounded), None):
        raise ids.digits_are_lost(table.schema.original_name(name), table.scan.name)
    faults = Counter({g.fault: g.rows for g in sorted(groups, key=str) if g.fault})
    if not faults:
        return []
    # Among the events of many days, one with no time is no fault of the selected ones.
    is_shared = table.span[0] is not None and not table.source.date_partition
    exempt = sum(group.undated for group in groups) * is_shared
    share = (faults.total() - exempt) / max(1, sum(group.rows for group in groups) - exempt)
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in faults.most_common(3))
    problem = (
        f'{faults.total():,} rows of the table "{table.name}" cannot be read in full: {reasons}.'
    )
    if share > gates.max_reject_share:
        raise GateFailed(
            f"{problem} That is {share:.1%}, over the limit of {gates.max_reject_share:.1%}. Mend "
            f"{table.scan.name}, or raise gates.max_reject_share."
        )
    return [f"{problem} Such a value is missing, and a row that cannot be placed is left out."]


def _check_unique(table: SideTable) -> None:
    schema = table.schema
    if schema.events:
        return
    columns = [*table.keys, *([names.TIME] if schema.time else [])]
    repeated = table.rows(()).groupBy(*columns).agg(F.count("*").alias("_rows")).where("_rows > 1")
    as_text = [F.col(name).cast("string") for name in columns]
    for *values, count in repeated.orderBy(*columns).select(*as_text, "_rows").take(1):
        cells = zip([*table.keys, str(schema.time)], values, strict=False)
        shown = " and ".join(
            f'{schema.original_name(name)} "{_masked(value, name in schema.sensitive):.80}"'
            for name, value in cells
        )
        way_out = (
            "Keep one version for each key and time, or set `events: true` if these are events"
            if schema.time
            else "Remove the repeats, add columns to `key` or, if these are versions, set `time`"
        )
        raise BadInput(
            f"tables.{table.name}: {table.scan.name} has {count:,} rows with {shown}, and a row "
            f"of the input can be joined to only one. {way_out}."
        )


def _masked(value: str, is_sensitive: bool) -> str:
    return sensitive.MASK if is_sensitive else sensitive.redacted(value)


def closing_columns(table: SideTable, columns: Sequence[str]) -> list[str]:
    """Those that are written when a version is replaced, such as `valid_to` and `is_current`.

    They tell a row that its customer is about to change, which is often because of the fraud.
    """
    if not (table.schema.time and columns):
        return []
    versions = Window.partitionBy(*table.keys).orderBy(names.TIME)
    rows = table.rows(columns).withColumn("_next", F.lead(names.TIME).over(versions))
    replaced = F.col("_next").isNotNull()
    counts = []
    for name in columns:
        text = F.expr(sql.as_text(sql.quoted(name), rows.schema[name].dataType))
        end, is_set = _as_time(table, name, text), F.lower(text).isin(*_TRUTHS)
        is_near = F.abs(F.unix_seconds(end) - F.unix_seconds("_next")) <= _DAY_SECONDS
        tests = (is_near & (end > F.col(names.TIME)), is_set & replaced, is_set & ~replaced)
        counts.append(F.array(*map(F.count_if, tests)))
    with reading(table.scan.name):
        total, old, *found = rows.agg(F.count("*"), F.count("_next"), *counts).collect()[0]
    current = total - old
    return [
        name
        for name, (ends, set_in_old, set_in_current) in zip(columns, found, strict=True)
        if old >= _ENOUGH_VERSIONS
        if ends >= _NEARLY_ALL * old
        or (set_in_old == 0 and set_in_current >= _NEARLY_ALL * current)
        or (set_in_old == old and current - set_in_current >= _NEARLY_ALL * current)
    ]


def _as_time(table: SideTable, name: str, text: Column) -> Column:
    """A number may count as the table's own time does, or be a date such as 20240131."""
    kind, unit = table.schema.kinds[name], table.schema.time_unit
    if kind == "time" or (kind == "number" and unit):
        return instant(F.col(name), None if kind == "time" else unit)
    return F.try_to_timestamp(F.when(text.rlike(r"^\d{8}$"), text), F.lit("yyyyMMdd"))
