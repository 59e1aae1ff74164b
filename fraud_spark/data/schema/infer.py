"""Infers a table's schema from the config, the profile and a sample."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnsConfig, ColumnType, SourceConfig
from fraud_spark.config.job import Config
from fraud_spark.config.periods import TimeUnit
from fraud_spark.data.parsing import expressions
from fraud_spark.data.parsing.sample import Sample
from fraud_spark.data.parsing.sql import quoted
from fraud_spark.data.profiles import same_name
from fraud_spark.data.schema import column_types
from fraud_spark.data.schema.column_types import infer_type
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

    def resolve(self, setting: str, name: str) -> str:
        stored = self.scan.original_names
        derived = map(column_names.normalize, self.columns.derived)
        computed = {*self.profile.expressions_for(stored), *derived}
        aliased = (clean for clean, original in stored.items() if same_name(name, original))
        match = column_names.find(name, {*stored, *computed}) or next(aliased, None)
        return match or self.scan.require(setting, name, computed)

    def resolve_all(self, key: str, names: Iterable[str] | None) -> list[str]:
        setting = f"An entry of columns.{key}"
        return list(dict.fromkeys(self.resolve(setting, name) for name in names or ()))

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
    entities = names.resolve_all("entities", columns.entities)
    _check_roles(roles, entities, scan)
    stored = _stored_kinds(scan, sample, config, names, roles, entities)
    cleaned = {name: e.kind for name, e in profile.expressions_for(stored).items()}
    outcomes = {name for key in ("label", "outcome_time") if (name := roles[key])}
    derived, derived_kinds = _derived(scan, columns, stored | cleaned, outcomes)
    kinds = stored | cleaned | derived_kinds
    _check_derived_roles(roles, derived_kinds, columns.time_unit)

    reserved = {*entities, *(name for key, name in roles.items() if name and key != "amount")}
    excluded = {*outcomes, *names.resolve_all("exclude", columns.exclude)}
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
    return InputSchema(
        kinds=stored,
        profile=profile.name or None,
        saved_profile=profile,
        derived=derived,
        numbers=[name for name in features if kinds[name] in ("number", "boolean")],
        categories=[name for name in features if kinds[name] == "category"],
        entities=entities,
        id=roles["id"],
        time=roles["time"],
        time_unit=columns.time_unit if timed else None,
        amount=roles["amount"],
        label=roles["label"],
        outcome_time=roles["outcome_time"],
        identity=[name for name in stored if name in stable - outcomes - {roles["id"]}],
        missing=config.input.missing,
        left_out={name: left_out[name] for name in kinds if name in left_out},
        original_names={name: scan.original_names.get(name) or name for name in kinds},
    )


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
    given: dict[str | None, ColumnType] = dict(names.profile.kinds.items())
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
    listed = names.resolve_all("features", columns.features)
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
    scan: Scan, columns: ColumnsConfig, known: dict[str, ColumnType], outcomes: Collection[str]
) -> tuple[dict[str, str], dict[str, ColumnType]]:
    """Each expression under cleaned names, and its kind. It may read those before it."""
    derived: dict[str, str] = {}
    kinds: dict[str, ColumnType] = {}
    if not columns.derived:
        return derived, kinds
    nulls = (f"CAST(NULL AS {_SQL_TYPES.get(k, 'STRING')}) {quoted(n)}" for n, k in known.items())
    frame = scan.frame.sparkSession.range(0).selectExpr(*nulls).drop(*outcomes)
    for original_name, sql in columns.derived.items():
        name, setting = column_names.normalize(original_name), f"columns.derived.{original_name}"
        if not name or column_names.find(name, {*known, *derived}):
            raise BadInput(f"{setting} needs a name that no other column has.")
        expressions.check_deterministic(sql, {*known, *derived}, setting)
        derived[name], reads = expressions.resolve_names(sql, {*known, *derived})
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
        return candidates & {*names.resolve_all("features", columns.features), *derived}, {}
    allowed = {column_names.find(name, candidates) for name in columns.allow} | derived
    partition = column_names.find(config.input.date_partition, candidates)
    left_out = {}
    for name in candidates - allowed:
        if column_names.is_row_index(scan.original_names.get(name, name)):
            left_out[name] = "a row index or unnamed"
        elif scan.original_names.get(name) == ID:
            left_out[name] = "an id"
        elif reason := "a date" if name == partition else names.profile.exclusion_reason(name):
            left_out[name] = reason
    return candidates - left_out.keys(), left_out
