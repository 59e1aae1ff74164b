"""A model bundle: everything needed to score, as JSON. Loading one runs no code from it."""

from pydantic import BaseModel, ConfigDict, Field

from fraud_spark.inference.bundle.feeds import EventFeed, Feeds
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.inference.bundle.input_limits import InputLimits
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.bundle.matches import Matches
from fraud_spark.inference.bundle.migrations import FORMAT
from fraud_spark.inference.bundle.training_profile import TrainingProfile
from fraud_spark.inference.pipeline import PipelineModel


class Bundle(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    version: str
    model: str
    input_schema: InputSchema = Field(alias="layout")
    history: HistoryPlan | None
    pipeline: PipelineModel = Field(alias="scorer")
    alert_threshold: float
    profile: TrainingProfile
    assumes: dict[str, str | None]
    """The settings that shaped the features, which must be the same at scoring."""
    limits: InputLimits
    feeds: Feeds | None = None
    """How rows and labels arrived in training, for a model with history."""
    event_feeds: dict[str, EventFeed] = Field(default_factory=dict)
    matches: dict[str, Matches] = Field(default_factory=dict)
    """For each side table, how many of the training table's rows it had a match for."""
    warm_up_until: int | None = None
    """Earlier rows had only part of their history. They are no production rows."""


class Manifest(BaseModel):
    """Small enough to list quickly. It is written last, so a bundle without one does not exist."""

    format: int = FORMAT
    version: str
    model: str
    validation: dict[str, float | None]
    libraries: dict[str, str]
    sha256: str
    training_rows: int
