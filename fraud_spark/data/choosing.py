"""Chooses a table's layout from the config, the profile and a sample."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fraud_spark.config.job import Config
from fraud_spark.config.periods import TimeUnit
from fraud_spark.config.table import Columns, Kind, Source
from fraud_spark.data import expressions, headers, kinds
from fraud_spark.data.layout import Layout
from fraud_spark.data.profile import Profile
from fraud_spark.data.profiles import same_name
from fraud_spark.data.sample import Sample
from fraud_spark.data.scan import Scan
from fraud_spark.data.sensitive import redacted
from fraud_spark.data.texts import quoted
from fraud_spark.errors import BadInput
from fraud_spark.names import ID

_SQL_TYPES = {"number": "DOUBLE", "boolean": "BOOLEAN", "time": "TIMESTAMP"}
_SINGLE_ROLES = ("id", "time", "amount", "label", "outcome_time")


@dataclass(frozen=True)
class Names:
    """Resolves the names in a config against the stored, cleaned and derived columns."""

    scan: Scan
    columns: Columns
    profile: Profile

    def one(self, setting: str, name: str) -> str:
        derived = map(headers.cleaned, self.columns.derived)
        known = {*self.scan.spelt, *self.profile.recipes_for(self.scan.spelt), *derived}
        if found := headers.find(name, known) or self._aliased(name):
            return found
        raise self.scan.lacks(setting, name)

    def many(self, key: str, names: Iterable[str] | None) -> list[str]:
        setting = f"An entry of columns.{key}"
        return list(dict.fromkeys(self.one(setting, name) for name in names or ()))

    def role(self, key: str) -> str | None:
        """A profile's id, label and outcome time are there in some files only."""
        name = getattr(self.columns, key)
        optional = key not in ("time", "amount")
        if optional and same_name(name, getattr(self.profile.columns, key)):
            return headers.find(name, self.scan.spelt)
        return self.one(f"columns.{key}", name) if name else None

    def _aliased(self, name: str) -> str | None:
        return next((n for n, own in self.scan.spelt.items() if same_name(name, own)), None)


def choose_layout(scan: Scan, sample: Sample, config: Config, profile: Profile) -> Layout:
    columns = config.columns
    names = Names(scan, columns, profile)
    roles = {key: names.role(key) for key in _SINGLE_ROLES}
    entities = names.many("entities", columns.entities)
    _check_roles(roles, entities, scan)
    stored = _stored_kinds(scan, sample, config, names, roles, entities)
    made = {name: recipe.kind for name, recipe in profile.recipes_for(stored).items()}
    outcomes = {name for key in ("label", "outcome_time") if (name := roles[key])}
    derived, derived_kinds = _derived(scan, columns, stored | made, outcomes)
    every = stored | made | derived_kinds
    _check_derived_roles(roles, derived_kinds, config)

    reserved = {*entities, *(name for key, name in roles.items() if name and key != "amount")}
    excluded = {*outcomes, *names.many("exclude", columns.exclude)}
    aside = {"weight": columns.weight, "test": columns.test}
    excluded |= {names.one(f"columns.{key}", name) for key, name in aside.items() if name}
    wanted, left_out = _wanted(every.keys() - reserved - excluded, config, names)
    for name in wanted & stored.keys():
        if reason := kinds.why_no_feature(name, every[name], scan.types[name], sample):
            left_out[name] = reason
    left_out |= {n: "a date" for n in wanted if n in derived and every[n] == "time"}
    features = [name for name in every if name in wanted and name not in left_out]
    # Other dates and empty columns are often filled in later, when the outcome is known.
    steady = {n for n in wanted if left_out.get(n) not in ("a date", "empty")} | reserved
    timed = roles["time"] is not None and every[roles["time"]] == "number"
    return Layout(
        kinds=stored,
        profile=profile.name or None,
        saved_profile=profile,
        derived=derived,
        numbers=[name for name in features if every[name] in ("number", "boolean")],
        categories=[name for name in features if every[name] == "category"],
        entities=entities,
        id=roles["id"],
        time=roles["time"],
        time_unit=columns.time_unit if timed else None,
        amount=roles["amount"],
        label=roles["label"],
        outcome_time=roles["outcome_time"],
        identity=[name for name in stored if name in steady - outcomes - {roles["id"]}],
        missing=config.input.missing,
        left_out={name: left_out[name] for name in every if name in left_out},
        spelt={name: scan.spelt.get(name) or name for name in every},
    )


def time_kind(scan: Scan, sample: Sample, name: str, source: Source, unit: TimeUnit | None) -> Kind:
    """A time column holds dates or, given a unit, numbers."""
    stored, values = kinds.stored_kind(scan.types[name]), sample.measures(name)
    if stored == "time" or (not values and stored != "number"):
        return "time"
    numeric = sample.numbers(name).readable >= 0.8 * values.total()
    if numeric and unit:
        return "number"
    if source.date_format or not values or kinds.holds_dates(name, sample):
        return "time"
    found = (
        f'The time column "{scan.spelt[name]}" has values like "{redacted(next(iter(values))):.40}"'
    )
    if numeric:
        raise BadInput(
            f"{found}. Set `columns.time_unit` to millisecond, second, hour or day, counted from "
            "1970-01-01. A spreadsheet counts days from 1900: save such a column as dates."
        )
    raise BadInput(
        f"{found}, which are not dates in a known spelling. Set `input.date_format` to their "
        "pattern, such as dd.MM.yyyy HH'h'mm."
    )


def _check_roles(roles: dict[str, str | None], entities: list[str], scan: Scan) -> None:
    taken: dict[str, str] = {}
    for key, name in [*roles.items(), *(("entities", entity) for entity in entities)]:
        if name and taken.setdefault(name, key) != key:
            raise BadInput(
                f'columns.{taken[name]} and columns.{key} both name "{scan.spelt.get(name, name)}".'
                " A column can have one role only."
            )


def _stored_kinds(
    scan: Scan,
    sample: Sample,
    config: Config,
    names: Names,
    roles: dict[str, str | None],
    entities: list[str],
) -> dict[str, Kind]:
    columns = config.columns
    given: dict[str | None, Kind] = dict(names.profile.kinds.items())
    given |= dict(zip(names.many("types", columns.types), columns.types.values(), strict=False))
    given |= dict.fromkeys((roles["label"], *entities), "category")
    given |= {roles["id"]: "text", roles["amount"]: "number"}
    for name in (roles["time"], roles["outcome_time"]):
        if name is not None and name in scan.spelt:
            given[name] = time_kind(scan, sample, name, config.input, columns.time_unit)
    if (amount := roles["amount"]) in scan.spelt:
        _check_amount(scan, sample, str(amount))
    chosen = {n: given.get(n) or kinds.choose_kind(n, scan.types[n], sample) for n in scan.spelt}
    listed = names.many("features", columns.features)
    # A column that the user asks for by name is used, however many levels it has.
    return chosen | {n: "category" for n in listed if chosen.get(n) == "text" and n not in given}


def _check_amount(scan: Scan, sample: Sample, name: str) -> None:
    if kinds.stored_kind(scan.types[name]) == "number":
        return
    forms = sample.numbers(name)
    if forms.readable < sample.measures(name).total() / 2:
        raise BadInput(
            f'columns.amount is "{scan.spelt[name]}", which has values like '
            f'"{redacted(str(forms.stray)):.40}". '
            "Name a column of numbers."
        )


def _derived(
    scan: Scan, columns: Columns, known: dict[str, Kind], outcomes: Collection[str]
) -> tuple[dict[str, str], dict[str, Kind]]:
    """Each expression under cleaned names, and its kind. It may read those before it."""
    derived: dict[str, str] = {}
    made: dict[str, Kind] = {}
    if not columns.derived:
        return derived, made
    blanks = (f"CAST(NULL AS {_SQL_TYPES.get(k, 'STRING')}) {quoted(n)}" for n, k in known.items())
    frame = scan.frame.sparkSession.range(0).selectExpr(*blanks).drop(*outcomes)
    for spelling, sql in columns.derived.items():
        name, setting = headers.cleaned(spelling), f"columns.derived.{spelling}"
        if not name or headers.find(name, {*known, *derived}):
            raise BadInput(f"{setting} needs a name that no other column has.")
        expressions.check_repeatable(sql, setting)
        derived[name], reads = expressions.resolved(sql, {*known, *derived})
        if leak := next((read for read in reads if read in outcomes), None):
            raise BadInput(
                f'{setting} reads "{scan.spelt[leak]}", which tells the outcome. A feature may '
                "only use what is known when the row is scored."
            )
        frame = expressions.with_expression(frame, name, derived[name], setting)
        made[name] = kinds.stored_kind(frame.schema[name].dataType)
        if made[name] == "text":
            raise BadInput(f"{setting} must give a number, a boolean, text or a time.")
    return derived, made


def _check_derived_roles(
    roles: dict[str, str | None], derived: dict[str, Kind], config: Config
) -> None:
    times = ("time", "number") if config.columns.time_unit else ("time",)
    fitting = {"time": times, "amount": ("number",), "label": (), "outcome_time": ()}
    for key, allowed in fitting.items():
        if (name := roles[key]) in derived and derived[str(name)] not in allowed:
            need = f"gives no {allowed[0]}" if allowed else "is derived; name a stored column"
            raise BadInput(f'columns.{key} is "{name}", which {need}.')


def _wanted(candidates: set[str], config: Config, names: Names) -> tuple[set[str], dict[str, str]]:
    """The candidates that the config and the profile admit, and why the profile bars others."""
    columns, scan = config.columns, names.scan
    derived = set(map(headers.cleaned, columns.derived))
    if columns.features is not None:
        return candidates & {*names.many("features", columns.features), *derived}, {}
    allowed = {headers.find(name, candidates) for name in columns.allow} | derived
    partition = headers.find(config.input.date_partition or "", candidates)
    barred = {}
    for name in candidates - allowed:
        if headers.is_row_index(scan.spelt.get(name, name)):
            barred[name] = "a row index or unnamed"
        elif scan.spelt.get(name) == ID:
            barred[name] = "an id"
        elif reason := "a date" if name == partition else names.profile.bars(name):
            barred[name] = reason
    return candidates - barred.keys(), barred
