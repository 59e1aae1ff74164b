"""The base of every group of settings, and the messages for settings that are wrong."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fraud_spark.errors import BadInput, did_you_mean

_SHAPES = {
    **dict.fromkeys(("tuple_type", "list_type"), "a list, as in [a, b]"),
    **dict.fromkeys(("model_type", "dict_type"), "keys and values, as in {key: value}"),
}


class Settings(BaseModel):
    """Immutable, and strict about its keys."""

    model_config = ConfigDict(
        frozen=True, populate_by_name=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known and key not in cls.model_fields:
                    raise ValueError(f'unknown key "{key}".{cls._hint(str(key), known)}')
        return given

    @classmethod
    def _hint(cls, key: str, known: list[str]) -> str:
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Settings) and key in type(field.default).model_fields:
                return f" It goes under `{name}`, as {name}.{key}."
        params = " Parameters go under `params`." * ("params" in known)
        return did_you_mean(key, known) or f" Known: {', '.join(known) or 'none'}.{params}"

    @classmethod
    def checked(cls, given: Any, where: str = "") -> Self:
        """Validate, and turn the first fault into a message that gives its path under `where`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            detail = error.errors()[0]
        path = ".".join(str(part) for part in (where, *detail["loc"]) if part != "")
        if detail["type"] == "missing":
            raise BadInput(f"{path} is required.")
        if detail["type"] == "value_error":
            problem = str(detail["ctx"]["error"])
        elif detail["type"] in _SHAPES:
            problem = f"expected {_SHAPES[detail['type']]}, found {detail['input']!r:.80}."
        else:
            problem = (
                f"{detail['msg'][0].lower()}{detail['msg'][1:]}, found {detail['input']!r:.80}."
            )
        raise BadInput(f"{path}: {problem}" if path else problem)
