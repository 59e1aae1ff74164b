"""A config's models, checked against the kinds and the steps before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from importlib.util import find_spec
from itertools import product
from math import prod
from typing import TypeVar

from fraud_spark.config.base import Settings
from fraud_spark.config.job import Config, ModelConfig, StepConfig
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.features.preprocessing.base import Step
from fraud_spark.features.preprocessing.kinds import STEPS, order_steps
from fraud_spark.models.ensembles.voting import Vote
from fraud_spark.models.learners.base import Learner
from fraud_spark.models.learners.kinds import KINDS, LEARNERS, VOTES
from fraud_spark.models.tuning.spaces import Tuning

MAX_MODELS = 500
_Built = TypeVar("_Built", bound=Settings)


@dataclass(frozen=True)
class ModelSpec:
    name: str
    learner: Learner
    steps: tuple[Step, ...]
    detectors: tuple[str, ...] = ()
    """The models whose scores are among its features."""
    tuning: Tuning | None = None


@dataclass(frozen=True)
class EnsembleSpec:
    name: str
    vote: Vote
    members: tuple[str, ...]


@dataclass(frozen=True)
class ModelSpecs:
    names: list[str]
    specs: list[ModelSpec]
    ensembles: list[list[EnsembleSpec]]
    """In rounds, each of which needs only the models before it."""
    blend: bool = False
    """Whether a blend of the models is tried too, as it is for the default ones."""

    @property
    def needs_labels(self) -> bool:
        return any(spec.learner.needs_labels or spec.tuning for spec in self.specs)

    def check_extras(self) -> None:
        for spec in self.specs:
            parts: list[Learner | Step] = [spec.learner, *spec.steps]
            if any(part.extra for part in parts) and not (find_spec("jax") and find_spec("optax")):
                raise BadInput(
                    f'Model "{spec.name}" has an autoencoder, which needs JAX. Install it with: '
                    "pip install 'fraud-spark[neural]'"
                )


def model_specs(config: Config) -> ModelSpecs:
    models = _expand_grid(config.models, config.grid)
    specs, ensembles = {}, {}
    for name, model in models.items():
        _check_keys(model, models, f"models.{name}")
        if model.kind in VOTES:
            ensembles[name] = _ensemble_spec(name, model)
        else:
            specs[name] = _model_spec(name, model)
    for spec in specs.values():
        for name in spec.detectors:
            if not (name in specs and specs[name].learner.is_detector):
                raise BadInput(
                    f'models.{spec.name}.detectors names "{name}", which is not a kind that '
                    "learns without labels. To combine other models, use a vote."
                )
    is_default = config.has_default_models and not config.grid
    return ModelSpecs(list(models), list(specs.values()), _rounds(ensembles), blend=is_default)


def _expand_grid(
    models: Mapping[str, ModelConfig], grid: Sequence[Mapping[str, Sequence[StepConfig]]]
) -> dict[str, ModelConfig]:
    """Every model once for each way of taking one entry from each part of the grid."""
    if (count := len(models) * prod(map(len, grid))) > MAX_MODELS:
        raise BadInput(f"The config makes {count:,} models, and the limit is {MAX_MODELS}.")
    expanded = {}
    for cell in product(*(axis.items() for axis in grid)):
        suffix = "".join(f"/{name}" for name, _ in cell)
        added = [step for _, steps in cell for step in steps]
        for name, model in models.items():
            kind = KINDS.get(model.kind, Learner)
            takes_grid = "steps" in kind.takes and not kind.is_detector
            expanded[name + suffix] = model.model_copy(
                update={
                    "steps": [*model.steps, *added] if takes_grid else model.steps,
                    "members": [member + suffix for member in _members(model, models)],
                    "detectors": [detector + suffix for detector in model.detectors],
                }
            )
    return expanded


def _check_keys(model: ModelConfig, models: Mapping[str, ModelConfig], where: str) -> None:
    takes = _look_up(KINDS, model.kind, where).takes
    for key in ("members", "steps", "search", "detectors"):
        if getattr(model, key) and key not in takes:
            raise BadInput(f"{where}: a model of kind {model.kind} takes no `{key}`.")
    for key in ("members", "detectors"):
        _check_names(getattr(model, key), models, f"{where}.{key}")


def _model_spec(name: str, model: ModelConfig) -> ModelSpec:
    where = f"models.{name}"
    kind = _build(LEARNERS, model, where)
    given = [_build(STEPS, step, f"{where}.steps.{n}") for n, step in enumerate(model.steps)]
    for step, config in zip(given, model.steps, strict=True):
        if step.uses_labels and not kind.needs_labels:
            raise BadInput(f"{where} learns without labels, but its step {config.kind} reads them.")
        if step.needs_weights and not kind.takes_weights:
            raise BadInput(
                f"{where}: {model.kind} takes no weights. Use oversample in their place."
            )
    tuning = Tuning.of(model.search, kind, model.params, where) if model.search else None
    steps = order_steps(kind.default_steps(), given, where)
    return ModelSpec(name, kind, steps, tuple(model.detectors), tuning)


def _members(model: ModelConfig, models: Mapping[str, ModelConfig]) -> list[str]:
    """A vote that names none takes every model that is no vote itself."""
    if model.members or model.kind not in VOTES:
        return model.members
    return [name for name, other in models.items() if other.kind not in VOTES]


def _ensemble_spec(name: str, model: ModelConfig) -> EnsembleSpec:
    vote = _build(VOTES, model, f"models.{name}")
    vote.check_members(len(model.members), f"models.{name}")
    return EnsembleSpec(name, vote, tuple(model.members))


def _check_names(names: Sequence[str], models: Mapping[str, ModelConfig], where: str) -> None:
    for name in names:
        if name not in models:
            raise BadInput(
                f'{where} names "{name}", but there is no such model.{did_you_mean(name, models)}'
            )
        if names.count(name) > 1:
            raise BadInput(f'{where} names "{name}" twice.')


def _rounds(ensembles: Mapping[str, EnsembleSpec]) -> list[list[EnsembleSpec]]:
    needs = {name: [m for m in ensembles[name].members if m in ensembles] for name in ensembles}
    order = TopologicalSorter(needs)
    try:
        order.prepare()
    except CycleError as error:
        raise BadInput(f"models.{error.args[1][0]} is among its own members.") from None
    rounds = []
    while ready := order.get_ready():
        rounds.append([ensembles[name] for name in ready])
        order.done(*ready)
    return rounds


def _look_up(kinds: Mapping[str, type[_Built]], kind: str, where: str) -> type[_Built]:
    if kind not in kinds:
        hint = did_you_mean(kind, kinds) or f" Known: {', '.join(kinds)}."
        raise BadInput(f'{where}.kind: unknown kind "{kind}".{hint}')
    return kinds[kind]


def _build(kinds: Mapping[str, type[_Built]], given: StepConfig, where: str) -> _Built:
    return _look_up(kinds, given.kind, where).checked(given.params, f"{where}.params")
