"""The kinds of model, and a config's models checked against them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import Field

from fraud_spark.config.base import Settings
from fraud_spark.config.job import ModelConfig, StepConfig
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.features.steps import STEPS, preparation
from fraud_spark.features.steps.base import Step
from fraud_spark.models.base import Learner
from fraud_spark.models.boosting import XGBoost
from fraud_spark.models.forest import RandomForest
from fraud_spark.models.linear import Linear, LogisticRegression
from fraud_spark.models.trees import Trees

LEARNERS: dict[str, type[Learner]] = {
    "xgboost": XGBoost,
    "random_forest": RandomForest,
    "logistic_regression": LogisticRegression,
}
AnyPredictor = Annotated[Trees | Linear, Field(discriminator="kind")]
_Kind = TypeVar("_Kind", bound=Settings)


@dataclass(frozen=True)
class Recipe:
    name: str
    learner: Learner
    steps: tuple[Step, ...]


def recipes(models: Mapping[str, ModelConfig]) -> list[Recipe]:
    return [_recipe(name, model) for name, model in models.items()]


def _recipe(name: str, model: ModelConfig) -> Recipe:
    where = f"models.{name}"
    learner = _build(LEARNERS, model, where)
    given = [_build(STEPS, step, f"{where}.steps.{n}") for n, step in enumerate(model.steps)]
    return Recipe(name, learner, preparation(learner.default_steps(), given, where))


def _build(kinds: Mapping[str, type[_Kind]], given: StepConfig, where: str) -> _Kind:
    if given.kind not in kinds:
        hint = did_you_mean(given.kind, kinds) or f" Known: {', '.join(kinds)}."
        raise BadInput(f'{where}.kind: unknown kind "{given.kind}".{hint}')
    return kinds[given.kind].checked(given.params, f"{where}.params")
