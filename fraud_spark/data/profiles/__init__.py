"""Known data sets. A profile fills in `columns`, cleans values and excludes columns that leak."""

from collections.abc import Collection

from fraud_spark.config import column_names
from fraud_spark.config.job import Config
from fraud_spark.data.profiles.bank_loan import BANK_LOAN
from fraud_spark.data.profiles.lending_club import LENDING_CLUB, LENDING_CLUB_APPLICATION
from fraud_spark.data.profiles.payments import BANKSIM, HANDBOOK, PAYSIM, ULB
from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile

_ALL = (LENDING_CLUB, LENDING_CLUB_APPLICATION, ULB, BANKSIM, PAYSIM, BANK_LOAN, HANDBOOK)
PROFILES = {profile.name: profile for profile in _ALL}


def get_profile(name: str | None) -> DatasetProfile:
    """With no name, a profile that changes nothing."""
    if name is None:
        return DatasetProfile()
    if name not in PROFILES:
        hint = did_you_mean(name, PROFILES) or f" Known: {', '.join(PROFILES)}."
        raise BadInput(f'input.profile is "{name}", but there is no such profile.{hint}')
    return PROFILES[name]


def detect_profile(columns: Collection[str]) -> DatasetProfile | None:
    matching = (p for p in _ALL if all(column_names.find(name, columns) for name in p.signature))
    return next(matching, None)


def with_profile(config: Config) -> Config:
    """Fill in what the profile knows and the user has not set."""
    profile = get_profile(config.input.profile)
    overridden = set(config.columns.model_fields_set)
    if config.labels:
        overridden |= {"label", "outcome_time"}
    if "time" in overridden and not same_name(config.columns.time, profile.columns.time):
        overridden.add("time_unit")
        if config.columns.time is None:
            overridden.add("entities")
    defaults = profile.columns.model_dump(exclude_unset=True, exclude=overridden)
    update: dict[str, object] = {"columns": config.columns.model_copy(update=defaults)}
    timed = defaults.get("time") or config.columns.time
    if profile.label_delay and timed and not config.labels:
        is_set = "label_delay" in config.model_fields_set
        update["label_delay"] = config.label_delay if is_set else profile.label_delay
    return config.model_copy(update=update)


def same_name(name: str | None, other: str | None) -> bool:
    return bool(other and column_names.find(name, [column_names.normalize(other)]))
