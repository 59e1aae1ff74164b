"""The parameters that a search may set, checked against the kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from fraud_spark.config.search import Range, SearchConfig, Space
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.models.learners.base import Learner

DEFAULT_TRIALS = 30


@dataclass(frozen=True)
class Tuning:
    search: SearchConfig
    space: Space
    whole: frozenset[str]
    """The parameters that take whole numbers."""

    @classmethod
    def of(
        cls, search: SearchConfig, learner: Learner, given: Mapping[str, Any], where: str
    ) -> "Tuning":
        """A parameter that is given is used as given, so it leaves the default space."""
        where, fields = f"{where}.search.space", type(learner).model_fields
        space = {name: span for name, span in learner.space.items() if name not in given}
        if search.space:
            space = {name: _span(span, f"{where}.{name}") for name, span in search.space.items()}
        if not space:
            raise BadInput(
                f"{where} is required: this kind has no default space, or `params` fixes it. "
                "Give each parameter a list, or {low, high}."
            )
        for name in space:
            if name not in fields or name in ("engine", "device"):
                hint = did_you_mean(name, fields.keys() - {name})
                raise BadInput(f'{where}: "{name}" is no parameter that can be searched.{hint}')
            if name in given:
                raise BadInput(f'{where}: "{name}" is also fixed under `params`. Keep one of them.')
        whole = frozenset(name for name in space if _takes_whole_numbers(fields[name].annotation))
        values = {n: [s.low, s.high] if isinstance(s, Range) else s for n, s in space.items()}
        first = {name: options[0] for name, options in values.items()}
        for name, options in values.items():
            for value in options:
                learner.checked({**given, **first, name: value}, where)
        return cls(search, space, whole)

    @property
    def trials(self) -> int | None:
        return self.search.trials or (None if self.search.minutes else DEFAULT_TRIALS)


def _span(given: Any, where: str) -> Range | list[Any]:
    if isinstance(given, list) and given:
        return given
    if isinstance(given, dict):
        return Range.checked(given, where)
    raise BadInput(f"{where} takes {{low, high}} or a list of values, found {given!r:.80}.")


def _takes_whole_numbers(annotation: Any) -> bool:
    return annotation is int or any(map(_takes_whole_numbers, get_args(annotation)))
