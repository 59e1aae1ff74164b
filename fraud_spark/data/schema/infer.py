"""Infers a table's schema from the config, the profile and a sample."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnsConfig, ColumnType, SourceConfig
from fraud_spark.config.job import Config
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.row_parser import source_columns
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.parsing.sql import NESTED, ddl, quoted
from fraud_spark.data.profiles import same_name
from fraud_spark.data.schema import column_types
from fraud_spark.data.schema.column_types import infer_type
from fraud_spark.data.schema.entities import key_sql, resolve_entities
from fraud_spark.data.schema.sensitive import redacted
from fraud_spark.data.sources.scan import Scan
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.names import ID

_SQL_TYPES = {"number": "DOUBLE", "boolean": "BOOLEAN", "time": "TIMESTAMP"}
_SINGLE_ROLES = ("id", "time", "amount", "label", "outcome_time")


@dataclass(frozen=True)
class NameResolver:
    """Resolves the names in a config against the stored, cleaned and derived columns."""

    scan: Scan
    columns: ColumnsConfig
    profile: DatasetProfile

    @cached_property
    def known(self) -> dict[str, str]:
        """Every column with its original name."""
        stored = self.scan.original_names
        derived = map(column_names.normalize, self.columns.derived)
        return {name: name for name in (*self.profile.expressions_for(stored), *derived)} | stored

    def resolve(self, setting: str, name: str) -> str:
        aliased = (n for n, original in self.known.items() if same_name(name, original))
        match = column_names.find(name, self.known) or next(aliased, None)
        return match or self.scan.require(setting, name, self.known)

    def resolve_all(self, key: str, names: Iterable[str] | None) -> list[str]:
        setting = f"An entry of columns.{key}"
        return list(dict.fromkeys(self.resolve(setting, name) for name in names or ()))

    def resolve_with_fields(self, key: str, names: Iterable[str] | None) -> list[str]:
        """A struct stands for its fields too."""
        resolved = []
        for name in names or ():
            column = column_names.find(name, self.known)
            fields = [] if column and not self.scan.is_struct(column) else self.scan.fields_of(name)
            resolved += fields + (self.resolve_all(key, [name]) if column or not fields else [])
        return resolved

    def role(self, key: str) -> str | None:
        """A profile's id, label and outcome time are there in some files only."""
        name = getattr(self.columns, key)
        optional = key not in ("time", "amount")
        if optional and same_name(name, getattr(self.profile.columns, key)):
            return self.scan.find(name)
        return self.resolve(f"columns.{key}", name) if name else None


def infer_schema(
    scan: Scan, sample: Sample, config: Config, profile: DatasetProfile
) -> InputSchema:
    columns = config.columns
    names = NameResolver(scan, columns, profile)
    roles = {key: names.role(key) for key in _SINGLE_ROLES}
    scan.check_missing(config.input.missing)
    resolve_entity = partial(names.resolve, "An entry of columns.entities")
    entities = resolve_entities(columns, resolve_entity, names.known)
    _check_roles(roles, [*entities.names, *entities.parts], scan)
    stored = _stored_kinds(scan, sample, config, names, roles, [*entities.names, *entities.parts])
    given = {*names.resolve_all("types", columns.types), roles["id"]}
    nested = {
        name: ddl(scan.types[name])
        for name, kind in stored.items()
        if kind == "text" and name not in given and isinstance(scan.types[name], NESTED)
    }
    cleaned = {name: e.kind for name, e in profile.expressions_for(stored).items()}
    outcomes = {name for key in ("label", "outcome_time") if (name := roles[key])}
    structs = [name for name in stored if scan.is_struct(name)]
    outcomes |= {n for n in structs if outcomes.intersection(scan.fields_of(n))}
    derived, derived_kinds = _derived(scan, columns, stored | cleaned, nested, outcomes)
    for name, parts in entities.keys.items():
        derived[name], derived_kinds[name] = key_sql(parts, cleaned | derived_kinds), "category"
    kinds = stored | cleaned | derived_kinds
    _check_derived_roles(roles, derived_kinds, columns.time_unit)

    asked_for = {
        column_names.find(n, names.known) for n in (*columns.allow, *(columns.features or ()))
    }
    reserved = {*entities.names, *(part for part in entities.parts if part not in asked_for)}
    reserved |= {name for key, name in roles.items() if name and key != "amount"}
    excluded = {*outcomes, *names.resolve_with_fields("exclude", columns.exclude)}
    excluded |= nested.keys() & structs
    other_roles = {"weight": columns.weight, "test": columns.test}
    excluded |= {names.resolve(f"columns.{key}", name) for key, name in other_roles.items() if name}
    wanted, left_out = _wanted(kinds.keys() - reserved - excluded, config, names)
    for name in wanted & stored.keys():
        if reason := column_types.exclusion_reason(name, kinds[name], scan.types[name], sample):
            left_out[name] = reason
    left_out |= {n: "a date" for n in wanted if n in derived and kinds[n] == "time"}
    features = [name for name in kinds if name in wanted and name not in left_out]
    # Other dates and empty columns are often filled in later, when the outcome is known.
    stable = {n for n in wanted if left_out.get(n) not in ("a date", "empty")} | reserved
    timed = roles["time"] is not None and kinds[roles["time"]] == "number"
    original_names = {name: scan.original_names.get(name) or name for name in kinds}
    for name, parts in entities.keys.items():
        original_names[name] = "/".join(original_names[part] for part in parts)
    schema = InputSchema(
        kinds=stored,
        nested=nested,
        profile=profile.name or None,
        saved_profile=profile,
        derived=derived,
        numbers=[name for name in features if kinds[name] in ("number", "boolean")],
        categories=[name for name in features if kinds[name] == "category"],
        entities=entities.names,
        same_entities=entities.same,
        entity_keys=entities.keys,
        id=roles["id"],
        time=roles["time"],
        time_unit=columns.time_unit if timed else None,
        amount=roles["amount"],
        label=roles["label"],
        outcome_time=roles["outcome_time"],
        missing=config.input.missing,
        left_out={name: left_out[name] for name in kinds if name in left_out},
        original_names=original_names,
    )
    # Rows that differ only in a derived time or entity are different rows.
    stable.update(source_columns(derived.keys() & {schema.time, *schema.entities}, schema, profile))
    hashed = stable - outcomes - {roles["id"]}
    return schema.model_copy(update={"identity": [name for name in stored if name in hashed]})


def infer_time_type(
    scan: Scan, sample: Sample, name: str, source: SourceConfig, unit: TimeUnit | None
) -> ColumnType:
    """A time column holds dates or, given a unit, numbers."""
    stored, values = column_types.stored_type(scan.types[name]), sample.measures(name)
    if stored == "time" or (not values and stored != "number"):
        return "time"
    numeric = sample.numbers(name).readable >= 0.8 * values.total()
    if numeric and unit:
        return "number"
    if source.date_format or not values or column_types.holds_dates(name, sample):
        return "time"
    example = redacted(next(iter(values)))
    problem = f'The time column "{scan.original_names[name]}" has values like "{example:.40}"'
    if numeric:
        raise BadInput(
            f"{problem}. Set `columns.time_unit` to millisecond, second, hour or day, counted from "
            "1970-01-01. A spreadsheet counts days from 1900: save such a column as dates."
        )
    raise BadInput(
        f"{problem}, which are not dates in a known spelling. Set `input.date_format` to their "
        "pattern, such as dd.MM.yyyy HH'h'mm."
    )


def _check_roles(roles: dict[str, str | None], entities: list[str], scan: Scan) -> None:
    taken: dict[str, str] = {}
    for key, name in [*roles.items(), *(("entities", entity) for entity in entities)]:
        if name and taken.setdefault(name, key) != key:
            raise BadInput(
                f"columns.{taken[name]} and columns.{key} both name "
                f'"{scan.original_names.get(name, name)}". A column can have one role only.'
            )


def _stored_kinds(
    scan: Scan,
    sample: Sample,
    config: Config,
    names: NameResolver,
    roles: dict[str, str | None],
    entities: list[str],
) -> dict[str, ColumnType]:
    columns = config.columns
    given: dict[str | None, ColumnType] = dict.fromkeys(scan.texts, "text")
    given.update(names.profile.kinds.items())
    given |= dict(
        zip(names.resolve_all("types", columns.types), columns.types.values(), strict=False)
    )
    given |= dict.fromkeys((roles["label"], *entities), "category")
    given |= {roles["id"]: "text", roles["amount"]: "number"}
    for name in (roles["time"], roles["outcome_time"]):
        if name is not None and name in scan.original_names:
            given[name] = infer_time_type(scan, sample, name, config.input, columns.time_unit)
    if (amount := roles["amount"]) in scan.original_names:
        _check_amount(scan, sample, str(amount))
    kinds = {n: given.get(n) or infer_type(n, scan.types[n], sample) for n in scan.original_names}
    plain = [name for name in columns.features or () if not scan.fields_of(name)]
    listed = names.resolve_all("features", plain)
    # A column that the user asks for by name is used, however many levels it has.
    return kinds | {n: "category" for n in listed if kinds.get(n) == "text" and n not in given}


def _check_amount(scan: Scan, sample: Sample, name: str) -> None:
    if column_types.stored_type(scan.types[name]) == "number":
        return
    formats = sample.numbers(name)
    if formats.readable < sample.measures(name).total() / 2:
        raise BadInput(
            f'columns.amount is "{scan.original_names[name]}", which has values like '
            f'"{redacted(str(formats.non_number)):.40}". Name a column of numbers.'
        )


def _derived(
    scan: Scan,
    columns: ColumnsConfig,
    known: dict[str, ColumnType],
    nested: Collection[str],
    outcomes: Collection[str],
) -> tuple[dict[str, str], dict[str, ColumnType]]:
    """Each expression under cleaned names, and its kind. It may read those before it."""
    derived: dict[str, str] = {}
    kinds: dict[str, ColumnType] = {}
    if not columns.derived:
        return derived, kinds
    typed = (
        quoted(n) if n in nested else f"CAST(NULL AS {_SQL_TYPES.get(k, 'STRING')}) {quoted(n)}"
        for n, k in known.items()
    )
    frame = scan.frame.selectExpr(*typed).drop(*outcomes)
    for original_name, sql in columns.derived.items():
        name, setting = column_names.normalize(original_name), f"columns.derived.{original_name}"
        namesake = column_names.find(name, {*known, *derived})
        if not name or namesake == name or (namesake and not _is_nested(scan, namesake)):
            raise BadInput(f"{setting} needs a name that no other column has.")
        readable = {n: scan.original_names.get(n, n) for n in (*known, *derived)}
        expressions.check_deterministic(sql, readable, setting)
        derived[name], reads = expressions.resolve_names(sql, readable)
        if leak := next((read for read in reads if read in outcomes), None):
            raise BadInput(
                f'{setting} reads "{scan.original_names[leak]}", which tells the outcome. A '
                "feature may only use what is known when the row is scored."
            )
        frame = expressions.with_expression(frame, name, derived[name], setting)
        kinds[name] = column_types.stored_type(frame.schema[name].dataType)
        if kinds[name] == "text":
            raise BadInput(f"{setting} must give a number, a boolean, text or a time.")
    return derived, kinds


def _is_nested(scan: Scan, name: str) -> bool:
    return scan.is_struct(name) or "." in scan.original_names.get(name, "")


def _check_derived_roles(
    roles: dict[str, str | None], derived: dict[str, ColumnType], unit: TimeUnit | None
) -> None:
    times = ("time", "number") if unit else ("time",)
    allowed_kinds = {"time": times, "amount": ("number",), "label": (), "outcome_time": ()}
    for key, allowed in allowed_kinds.items():
        if (name := roles[key]) in derived and derived[str(name)] not in allowed:
            need = f"gives no {allowed[0]}" if allowed else "is derived; name a stored column"
            raise BadInput(f'columns.{key} is "{name}", which {need}.')


def _wanted(
    candidates: set[str], config: Config, names: NameResolver
) -> tuple[set[str], dict[str, str]]:
    """The candidates that the config and the profile admit, and why others are left out."""
    columns, scan = config.columns, names.scan
    derived = set(map(column_names.normalize, columns.derived))
    if columns.features is not None:
        return candidates & {*names.resolve_with_fields("features", columns.features), *derived}, {}
    allowed = {column_names.find(name, names.known) for name in columns.allow} | derived
    partition = column_names.find(config.input.date_partition, candidates)
    left_out = {}
    for name in candidates - allowed:
        if column_names.is_row_index(scan.original_names.get(name, name)):
            left_out[name] = "a row index or unnamed"
        elif column_names.normalize(scan.original_names.get(name, name)) in derived:
            left_out[name] = "a derived column has its name"
        elif scan.original_names.get(name) == ID:
            left_out[name] = "an id"
        elif reason := "a date" if name == partition else names.profile.exclusion_reason(name):
            left_out[name] = reason
    return candidates - left_out.keys(), left_out
