"""What a model's columns are called where an analyst reads them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.history_plan import ZERO_WITHOUT_EVENTS, RowFeature
from fraud_spark.inference.reasons import Wording
from fraud_spark.inference.transforms.codes import CodeFeature


def titles(bundle: Bundle) -> dict[str, str]:
    """The user's own name for an input, and a noun phrase for a history feature."""
    original_names, history = bundle.input_schema.original_names, bundle.history
    named = {name: original_names.get(name, name) for name in bundle.pipeline.columns}
    named |= {column: f"rule {rule.name}" for column, rule in bundle.pipeline.conditions.items()}
    keyed = {f.name: f.column for f in _row_features(bundle) if f.statistic == "key"}

    def noun(column: str) -> str:
        column = keyed.get(column, column)
        return _noun(original_names.get(column, column))

    named |= {feature.name: feature.phrase(noun) for feature in _code_features(bundle)}
    return named | ({n: history.describe(n, noun) for n in history.features} if history else {})


def wordings(bundle: Bundle) -> dict[str, Wording]:
    codes = bundle.input_schema.saved_profile.codes
    history = bundle.history
    declared = {feature.name for feature in history.declared} if history else set()
    built_in = set(history.features if history else ()) - declared
    built_in -= {feature.name for feature in _row_features(bundle)}
    built_in |= {feature.name for feature in _code_features(bundle) if feature.of}
    worded = {
        name: _of_history(name, title)
        if name in built_in
        else Wording(f"{title} is ", "", f"{title} is missing", codes=codes.get(name, ()))
        for name, title in titles(bundle).items()
    }
    for name in (feature.name for feature in _code_features(bundle) if not feature.of):
        worded[name] = replace(worded[name], after="%", factor=100)
    return worded | {
        column: Wording(f"rule {rule.name} ", "", "", codes=[f"holds: {rule.sql}"])
        for column, rule in bundle.pipeline.conditions.items()
    }


def _row_features(bundle: Bundle) -> Sequence[RowFeature]:
    return bundle.history.row_features if bundle.history else ()


def _code_features(bundle: Bundle) -> Sequence[CodeFeature]:
    codes = bundle.pipeline.code_features
    return codes.features if codes else ()


def _of_history(name: str, title: str) -> Wording:
    missing = f"the look-back has no value for {title}"
    measured, against, usual = title.partition(" against ")
    if against:
        return Wording(f"{measured} is ", f"x {usual}", missing)
    if "fraud_rate" in name:
        return Wording(f"{title} is ", "%", missing, factor=100)
    if title.startswith("days since "):
        owner, _, event = title.removeprefix("days since ").partition("'s ")
        none = event.removeprefix("first ").removeprefix("last ").removesuffix(" in the look-back")
        return Wording(
            "",
            f" {title}",
            f"{owner} has no {'earlier ' * (none == 'event')}{none} in the look-back",
        )
    return Wording(f"{title} is ", "", missing)


def _noun(entity: str) -> str:
    """`card_id` is a card."""
    return re.sub("_+", " ", re.sub(r"(?i)(__|[ _-])id$", "", entity))


def row_inputs(bundle: Bundle) -> dict[str, str]:
    """The titles of the inputs that come from the row itself. An entity or the `by` of an aggregate
    is no input, but its count is missing exactly when it is."""
    schema = bundle.input_schema
    features = bundle.history.entity_features if bundle.history else ()
    plain = (f for f in features if not (f.alias or f.matches) and len(f.entities) == 1)
    counts = {f.entities[0]: f.name for f in plain if f.statistic == "count"}
    columns = {name: name for name in (*schema.numbers, *schema.categories)} | counts
    for feature in features:
        if feature.alias and feature.statistic in ZERO_WITHOUT_EVENTS:
            columns.setdefault("/".join(feature.entities), feature.name)
    made = (feature for feature in _row_features(bundle) if feature.statistic != "key")
    named = {feature.name: feature.phrase(schema.original_name) for feature in made}
    return {column: schema.original_name(name) for name, column in columns.items()} | named
