"""Side tables: where each is, and how its rows belong to those of the input."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from fraud_spark.config import column_names
from fraud_spark.config.input import SourceConfig
from fraud_spark.config.periods import Duration, TimeUnit


class TableConfig(SourceConfig):
    key: dict[str, str] = Field(min_length=1)
    """Each column of the input, and the table's column that holds the same values."""
    time: str | None = None
    time_unit: TimeUnit | None = None
    delay: Duration | None = None
    events: bool = False
    date_partition: str | None = None

    @field_validator("key", mode="before")
    @classmethod
    def _as_mapping(cls, given: Any) -> Any:
        names = [given] if isinstance(given, str) else given
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            return {name: name for name in names}
        if not isinstance(given, dict):
            raise ValueError(
                "give a column, a list of them, or {input column: table column}; found "
                f"{given!r:.80}."
            )
        return given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.path or self.table):
            raise ValueError("give `path` or `table`.")
        for setting in ("events", "delay", "time_unit", "date_partition"):
            if getattr(self, setting) and not self.time:
                raise ValueError(f"`{setting}` needs `time`, the column that dates each row.")
        return self


def _cleaned(name: str) -> str:
    clean = column_names.normalize(name)
    if name != clean or not name[:1].isalpha():
        raise ValueError(
            f'"{name}" cannot start the names of columns. Use lower-case words joined by one '
            "underscore, such as card_holder."
        )
    return name


def _with_cleaned_names(tables: dict[str, TableConfig]) -> dict[str, TableConfig]:
    return {_cleaned(name): table for name, table in tables.items()}


Tables = Annotated[dict[str, TableConfig], AfterValidator(_with_cleaned_names)]
