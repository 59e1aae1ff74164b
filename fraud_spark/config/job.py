"""The whole config of a job."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, PlainValidator, field_validator, model_validator

from fraud_spark.config.alerts import AlertsConfig
from fraud_spark.config.base import Settings
from fraud_spark.config.history import HistoryConfig
from fraud_spark.config.input import ColumnsConfig, InputConfig
from fraud_spark.config.labels import LabelsConfig
from fraud_spark.config.periods import Bound, Duration, Period
from fraud_spark.config.search import SearchConfig
from fraud_spark.config.tables import Tables
from fraud_spark.errors import did_you_mean

DEFAULT_KINDS = ("xgboost", "random_forest", "logistic_regression")
SYNAPSEML_KINDS = ("lightgbm", "isolation_forest")
Share = Annotated[float, Field(ge=0, le=1)]


def _share_or_period(given: Any) -> float | Period:
    if isinstance(given, dict | Period):
        return Period.model_validate(given)
    if isinstance(given, int | float) and 0 <= given < 1:
        return float(given)
    raise ValueError(f"give a share from 0 to below 1, or {{from, until}}; found {given!r}.")


class SplitConfig(Settings):
    train: Period | None = None
    test: Annotated[Any, PlainValidator(_share_or_period)] = 0.2
    folds: int = Field(3, ge=2, le=20)
    cross_validation: Literal["stratified", "grouped", "rolling"] | None = None
    group_by: str | None = None
    keep_immature_vintages: bool = False

    @model_validator(mode="after")
    def _groups_have_a_use(self) -> Self:
        if self.group_by and self.cross_validation != "grouped":
            raise ValueError("`group_by` needs `cross_validation: grouped`.")
        return self


class StepConfig(Settings):
    kind: str
    params: dict[str, Any] = Field(default_factory=dict)


class ModelConfig(StepConfig):
    steps: list[StepConfig] = Field(default_factory=list)
    members: list[str] = Field(default_factory=list)
    detectors: list[str] = Field(default_factory=list)
    search: SearchConfig | None = None


class GatesConfig(Settings):
    max_reject_share: Share = 0.01
    min_rows: int = Field(1, ge=1)
    broken_input: bool = True
    max_warning_share: Share = 0.05
    max_missing_history: Share = 0.2
    max_match_drop: Share = 0.1
    max_event_staleness: Duration | None = None
    max_label_staleness: Duration | None = None
    max_withdrawn_share: Share = 0.5
    max_column_precision: Share = 0.9
    max_model_precision: Share = 0.98


class OutputConfig(Settings):
    path: str = Field(min_length=1)
    database: str | None = None


class MlflowConfig(Settings):
    tracking_uri: str | None = None
    experiment: str | None = None


class Config(Settings):
    name: str = Field("default", min_length=1)
    input: InputConfig = InputConfig()
    tables: Tables = Field(default_factory=dict)
    columns: ColumnsConfig = ColumnsConfig()
    timezone: str = "UTC"
    label_delay: Duration | None = None
    label_horizon: Duration | None = None
    labels: LabelsConfig | None = None
    labels_as_of: Bound = None
    history: HistoryConfig = HistoryConfig()
    split: SplitConfig = SplitConfig()
    models: dict[str, ModelConfig] = Field(
        default={kind: ModelConfig(kind=kind) for kind in DEFAULT_KINDS}, min_length=1
    )
    grid: list[Annotated[dict[str, list[StepConfig]], Field(min_length=1)]] = Field(
        default_factory=list
    )
    automatic_features: bool = True
    choose_by: Literal["log_loss", "average_precision", "roc_auc"] = "log_loss"
    refit: bool | None = None
    """By default, where there is a time column."""
    quantiles: int = Field(20, ge=2, le=1000)
    promote: Literal["by_command", "if_better"] = "by_command"
    segments: list[str] = Field(default_factory=list, max_length=10)
    alerts: AlertsConfig = AlertsConfig()
    keep: list[str] = Field(default_factory=list)
    gates: GatesConfig = GatesConfig()
    output: OutputConfig | None = None
    mlflow: MlflowConfig | None = None
    workers: int | None = Field(None, ge=1)
    max_fit_rows: int | None = Field(None, ge=1000)
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def uses_synapseml(self) -> bool:
        return any(model.kind in SYNAPSEML_KINDS for model in self.models.values())

    @property
    def has_default_models(self) -> bool:
        return "models" not in self.model_fields_set

    @property
    def raced_models(self) -> list[str]:
        """The boosted trees whose size is left open, and that take the inputs as they are."""
        return [
            name
            for name, model in self.models.items()
            if model.kind == "xgboost" and model.params.get("booster", "gbtree") == "gbtree"
            if not (model.params.get("n_estimators") or model.search)
            if not (model.steps or model.detectors or self.grid)
        ]

    @property
    def tries_features(self) -> bool:
        return self.automatic_features and bool(self.raced_models)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in (zones := available_timezones()):
            raise ValueError(f'"{zone}" is not an IANA time zone.{did_you_mean(zone, zones)}')
        return zone

    @model_validator(mode="after")
    def _one_kind_of_label(self) -> Self:
        if self.labels and self.columns.label:
            raise ValueError("give `labels` or `columns.label`, not both.")
        if self.labels and self.label_horizon:
            raise ValueError("`label_horizon` needs a label column; `labels` has `mature_after`.")
        return self
