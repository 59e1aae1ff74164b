"""Brings the content of a bundle that an earlier release stored up to the current format."""

from typing import Any

from fraud_spark.store import format_1_profiles

FORMAT = 2

Fields = dict[str, Any]


def migrate(fields: Fields, stored_format: int) -> Fields:
    for number in range(stored_format, FORMAT):
        fields = _MIGRATIONS[number](fields)
    return fields


def _from_format_1(fields: Fields) -> Fields:
    return fields | {"layout": _layout_from_format_1(fields["layout"])}


def _layout_from_format_1(layout: Fields) -> Fields:
    name = layout.get("profile")
    profile = {"name": name, **format_1_profiles.PROFILES[name]} if name else {}
    # These were missing values in every format, and other placeholders were entities.
    words = ["NA", "N/A", "n/a", "null", "NULL", "Null", "NaN", "nan", "#N/A", "<NA>", "NaT", "\\N"]
    return layout | {"saved_profile": profile, "na_values": words, "na_levels": {}, "no_entity": []}


_MIGRATIONS = {1: _from_format_1}
