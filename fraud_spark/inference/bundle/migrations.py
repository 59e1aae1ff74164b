"""Brings the content of a bundle that an earlier release stored up to the current format."""

import re
from typing import Any

from fraud_spark.config.periods import seconds
from fraud_spark.inference.bundle import format_1_profiles

FORMAT = 3

Fields = dict[str, Any]


def migrate(fields: Fields, stored_format: int) -> Fields:
    for number in range(stored_format, FORMAT):
        fields = _MIGRATIONS[number](fields)
    return fields


def _from_format_1(fields: Fields) -> Fields:
    complete = _never_missing(fields)
    numbers = fields["profile"]["numbers"]
    medians = {name: numbers[name]["median"] for name in complete if name in numbers}
    return fields | {
        "layout": _schema_from_format_1(fields["layout"]),
        "scorer": _with_fill_values(fields["scorer"], medians),
        "history": fields["history"] and _with_label_wait(fields["history"]),
        "limits": {"never_missing": complete, "ranges": {}},
    }


def _with_label_wait(plan: Fields) -> Fields:
    """A month was always a twelfth of a year. The look-back is the longest window and the wait."""
    windows = [
        seconds(feature["window"]) for feature in plan["entity_features"] if feature["window"]
    ]
    wait = plan["lookback_micros"] // 1_000_000 - max(windows, default=0)
    return plan | {"label_wait_seconds": wait or None}


def _never_missing(fields: Fields) -> list[str]:
    """By the sample that the drift bins were made from. Of the history features, only those that
    a sound row always has."""
    schema, profile = fields["layout"], fields["profile"]
    inputs = {*schema["numbers"], *schema["categories"]}
    always = re.compile(r"__((fraud_)?count|sum|mean|max)_\d+[a-z]+$|__meetings$")
    columns = profile["numbers"] | profile["categories"]
    return [
        name
        for name, column in columns.items()
        if not column["shares"][-1] and (name in inputs or always.search(name))
    ]


def _with_fill_values(pipeline: Fields, values: dict[str, float]) -> Fields:
    members = [_with_fill_values(member, values) for member in pipeline.get("members", ())]
    return pipeline | {"fill_values": values, "members": members}


def _schema_from_format_1(schema: Fields) -> Fields:
    name = schema.get("profile")
    profile = {"name": name, **format_1_profiles.PROFILES[name]} if name else {}
    # These were missing values in every format, and other placeholders were entities.
    words = ["NA", "N/A", "n/a", "null", "NULL", "Null", "NaN", "nan", "#N/A", "<NA>", "NaT", "\\N"]
    return schema | {"saved_profile": profile, "na_values": words, "na_levels": {}, "no_entity": []}


# Format 3 only adds fields. An earlier release would pass over some, and score without them.
_MIGRATIONS = {1: _from_format_1, 2: lambda fields: fields}
