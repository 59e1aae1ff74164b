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
from fraud_spark.features.preprocessing.kinds import STEPS, preparation
from fraud_spark.features.preprocessing.resampling import ClassWeights
from fraud_spark.models.ensembles.voting import SoftVote, Vote
from fraud_spark.models.learners.anomaly.base import AnomalyDetector
from fraud_spark.models.learners.base import Learner
from fraud_spark.models.learners.kinds import KINDS
from fraud_spark.models.learners.supervised.rules import Rules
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
    models = _in_grid(config.models, config.grid)
    built = {name: _model(name, model, models) for name, model in models.items()}
    specs = {name: own for name, own in built.items() if isinstance(own, ModelSpec)}
    for spec in specs.values():
        for name in spec.detectors:
            if not (name in specs and isinstance(specs[name].learner, AnomalyDetector)):
                raise BadInput(
                    f'models.{spec.name}.detectors names "{name}", which is not a kind that '
                    "learns without labels. To combine other models, use a vote."
                )
    return ModelSpecs(list(models), list(specs.values()), _rounds(built))


def _in_grid(
    models: Mapping[str, ModelConfig], grid: Sequence[Mapping[str, Sequence[StepConfig]]]
) -> dict[str, ModelConfig]:
    """Every model once for each way of taking one entry from each part of the grid."""
    if (count := len(models) * prod(map(len, grid))) > MAX_MODELS:
        raise BadInput(f"The config makes {count:,} models, and the limit is {MAX_MODELS}.")
    found = {}
    for cell in product(*(axis.items() for axis in grid)):
        suffix = "".join(f"/{name}" for name, _ in cell)
        added = [step for _, steps in cell for step in steps]
        for name, model in models.items():
            stepless = any(_is(model, kind) for kind in (Vote, Rules, AnomalyDetector))
            found[name + suffix] = model.model_copy(
                update={
                    "steps": model.steps if stepless else [*model.steps, *added],
                    "members": [member + suffix for member in _members(model, models)],
                    "detectors": [detector + suffix for detector in model.detectors],
                }
            )
    return found


def _model(
    name: str, model: ModelConfig, models: Mapping[str, ModelConfig]
) -> ModelSpec | EnsembleSpec:
    where = f"models.{name}"
    kind = _build(KINDS, model, where)
    refused = {
        "members": not isinstance(kind, Vote),
        "steps": isinstance(kind, Vote | Rules),
        "search": isinstance(kind, Vote | Rules),
        "detectors": isinstance(kind, Vote | Rules | AnomalyDetector),
    }
    for key in refused:
        if refused[key] and getattr(model, key):
            raise BadInput(f"{where}: a model of kind {model.kind} takes no `{key}`.")
    for key in ("members", "detectors"):
        _check_names(getattr(model, key), models, f"{where}.{key}")
    if isinstance(kind, Vote):
        return _ensemble(name, kind, model.members)
    assert isinstance(kind, Learner)
    given = [_build(STEPS, step, f"{where}.steps.{n}") for n, step in enumerate(model.steps)]
    for step, original_names in zip(given, model.steps, strict=True):
        if step.uses_labels and not kind.needs_labels:
            raise BadInput(
                f"{where} learns without labels, but its step {original_names.kind} reads them."
            )
        if isinstance(step, ClassWeights) and not kind.takes_weights:
            raise BadInput(
                f"{where}: {model.kind} takes no weights. Use oversample in their place."
            )
    tuning = Tuning.of(model.search, kind, model.params, where) if model.search else None
    steps = preparation(kind.default_steps(), given, where)
    return ModelSpec(name, kind, steps, tuple(model.detectors), tuning)


def _is(model: ModelConfig, kind: type) -> bool:
    return issubclass(KINDS.get(model.kind, Learner), kind)


def _members(model: ModelConfig, models: Mapping[str, ModelConfig]) -> list[str]:
    """A vote that names none takes every model that is no vote itself."""
    if model.members or not _is(model, Vote):
        return model.members
    return [name for name, other in models.items() if not _is(other, Vote)]


def _ensemble(name: str, vote: Vote, members: Sequence[str]) -> EnsembleSpec:
    if len(members) < 2:
        raise BadInput(f"models.{name} needs at least two other models as its `members`.")
    if isinstance(vote, SoftVote) and len(vote.weights) not in (0, len(members)):
        raise BadInput(f"models.{name} has {len(vote.weights)} weights for {len(members)} members.")
    return EnsembleSpec(name, vote, tuple(members))


def _check_names(names: Sequence[str], models: Mapping[str, ModelConfig], where: str) -> None:
    for name in names:
        if name not in models:
            raise BadInput(
                f'{where} names "{name}", but there is no such model.{did_you_mean(name, models)}'
            )
        if names.count(name) > 1:
            raise BadInput(f'{where} names "{name}" twice.')


def _rounds(built: Mapping[str, ModelSpec | EnsembleSpec]) -> list[list[EnsembleSpec]]:
    ensembles = {name: own for name, own in built.items() if isinstance(own, EnsembleSpec)}
    order = TopologicalSorter(
        {n: [m for m in j.members if m in ensembles] for n, j in ensembles.items()}
    )
    try:
        order.prepare()
    except CycleError as error:
        raise BadInput(f"models.{error.args[1][0]} is among its own members.") from None
    rounds = []
    while ready := order.get_ready():
        rounds.append([ensembles[name] for name in ready])
        order.done(*ready)
    return rounds


def _build(kinds: Mapping[str, type[_Built]], given: StepConfig, where: str) -> _Built:
    if given.kind not in kinds:
        hint = did_you_mean(given.kind, kinds) or f" Known: {', '.join(kinds)}."
        raise BadInput(f'{where}.kind: unknown kind "{given.kind}".{hint}')
    return kinds[given.kind].checked(given.params, f"{where}.params")
