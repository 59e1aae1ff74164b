"""What a model's columns are called where an analyst reads them."""

import re

from fraud_spark.models.reasons import Wording
from fraud_spark.store.bundle import Bundle


def titles(bundle: Bundle) -> dict[str, str]:
    """The user's own name for an input, and a noun phrase for a history feature."""
    spelt, history = bundle.layout.spelt, bundle.history
    named = {name: spelt.get(name, name) for name in bundle.scorer.columns}
    named |= {column: f"rule {own.name}" for column, own in bundle.scorer.conditions.items()}
    if history is None:
        return named
    for name in history.features:
        phrase = history.describe(name)
        for entity in bundle.layout.entities:
            phrase = phrase.replace(f" {entity}", f" {_noun(spelt.get(entity, entity))}")
        named[name] = phrase
    return named


def wordings(bundle: Bundle) -> dict[str, Wording]:
    codes = bundle.layout.saved_profile.codes
    derived = set(bundle.history.features if bundle.history else ())
    worded = {
        name: _of_history(name, title)
        if name in derived
        else Wording(f"{title} is ", "", f"{title} is missing", codes=codes.get(name, ()))
        for name, title in titles(bundle).items()
    }
    return worded | {
        column: Wording(f"rule {own.name} ", "", "", codes=[f"holds: {own.sql}"])
        for column, own in bundle.scorer.conditions.items()
    }


def _of_history(name: str, title: str) -> Wording:
    missing = f"no value yet for {title}"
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
    return re.sub(r"(?i)[ _-]id$", "", entity).replace("_", " ")
