"""What each column of a table is. A model keeps this, so that scoring reads as training did."""

from pydantic import BaseModel, ConfigDict, Field

from fraud_spark.config import column_names
from fraud_spark.config.input import ColumnType, DateOrder, DecimalMark, MissingValues
from fraud_spark.config.periods import TimeUnit
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile, LabelMapping


def side_column(table: str, column: str) -> str:
    return f"{table}__{column}"


class InputSchema(BaseModel):
    """Every name is a cleaned one."""

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    kinds: dict[str, ColumnType] = Field(default_factory=dict)
    """How each stored column is read."""
    nested: dict[str, str] = Field(default_factory=dict)
    """The structs, arrays and maps that SQL reads as such, each with its Spark type.
    Any other is read as JSON text."""
    profile: str | None = None
    saved_profile: DatasetProfile = DatasetProfile()
    """That profile as it was in training. A later release may have changed the one of its name."""
    derived: dict[str, str] = Field(default_factory=dict)
    """SQL expressions, in the order in which they are computed."""
    tables: dict[str, "TableSchema"] = Field(default_factory=dict)
    """The columns that are joined from these are also in `kinds`, as `table__column`."""

    numbers: list[str] = Field(default_factory=list)
    categories: list[str] = Field(default_factory=list)
    entities: list[str] = Field(default_factory=list)
    same_entities: list[list[str]] = Field(default_factory=list)
    """Groups of those that are roles of one entity, such as an account's sender and receiver."""
    entity_keys: dict[str, list[str]] = Field(default_factory=dict)
    """The entities that are derived by joining several columns, each with those columns."""
    dates: list[str] = Field(default_factory=list)
    """Those from which the time to the event is a feature. One that cannot be read is missing."""
    rule_columns: list[str] = Field(default_factory=list)
    """What the user's rules and aggregates read beside the features and entities."""
    usually_filled: list[str] = Field(default_factory=list)
    """Those of them that most training rows had."""
    aggregate_keys: list[str] = Field(default_factory=list)
    """The columns by whose values aggregates tell one thing from another."""
    id: str | None = None
    time: str | None = None
    time_unit: TimeUnit | None = None
    amount: str | None = None
    label: str | None = None
    label_mapping: LabelMapping | None = Field(default=None, alias="label_words")
    """None where the label is 0/1, true/false or yes/no."""
    outcome_time: str | None = None
    identity: list[str] = Field(default_factory=list)
    """The columns that are hashed for a table without ids."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    """These two decide for a later file that is too small to show its own."""

    missing: MissingValues = Field(default_factory=list)
    """The values that meant missing in training, and so always will."""
    na_levels: dict[str, list[str]] = Field(default_factory=dict)
    """For each column, the usual words for a missing value that are levels in it."""
    na_values: list[str] = Field(default_factory=list)
    """Those that training took for missing, which they then are in any format."""
    no_entity: list[str] = Field(default_factory=list)
    """The placeholders that stand for no entity, in lower case."""

    sensitive: dict[str, str] = Field(default_factory=dict)
    """The columns whose values are never written out, each with what it holds."""
    partial_columns: list[str] = Field(default_factory=list, alias="patchy")
    """The columns that some of the training table's files lacked."""
    left_out: dict[str, str] = Field(default_factory=dict)
    original_names: dict[str, str] = Field(default_factory=dict, alias="spelt")

    @property
    def inputs(self) -> list[str]:
        """The columns that features and rules are made from."""
        return [*self.numbers, *self.categories, *self.entities, *self.dates, *self.rule_columns]

    @property
    def used_columns(self) -> list[str]:
        roles = (self.id, self.time, self.amount, self.label, self.outcome_time)
        return list(dict.fromkeys([*filter(None, roles), *self.inputs]))

    @property
    def entity_columns(self) -> list[str]:
        """The entities, and the parts of those that are several columns."""
        return [*self.entities, *(part for parts in self.entity_keys.values() for part in parts)]

    @property
    def outcome_columns(self) -> set[str]:
        """The label, the outcome's time, and the structs that hold them."""
        outcomes = {name for name in (self.label, self.outcome_time) if name}
        paths = [self.original_name(name) for name in outcomes]
        prefixes = {name: f"{self.original_name(name)}." for name in self.nested}
        return outcomes | {n for n in prefixes if any(p.startswith(prefixes[n]) for p in paths)}

    @property
    def knows_labels(self) -> bool:
        """Not for a model that was trained with no label, or before the label had any values."""
        return bool(self.label and (self.label_mapping is None or self.label_mapping.good))

    def is_sensitive(self, entity: str) -> bool:
        return any(name in self.sensitive for name in (entity, *self.entity_keys.get(entity, ())))

    def original_name(self, name: str) -> str:
        """As the user's table has it."""
        return self.original_names.get(name, name)

    def table_of(self, name: str) -> str | None:
        """The side table that a column is joined from, if it is."""
        table, _, column = name.partition("__")
        return table if column and table in self.tables and name in self.kinds else None

    def find(self, name: str) -> str | None:
        """The cleaned name for a user's spelling."""
        known = {*self.kinds, *self.derived, *self.numbers, *self.categories}
        return column_names.find(name, {n: self.original_name(n) for n in known})


class TableSchema(InputSchema):
    """Of a side table, under its own names."""

    key: dict[str, str]
    """Each column of the input, and the table's column that holds the same values."""
    delay: str | None = None
    events: bool = False


InputSchema.model_rebuild()
