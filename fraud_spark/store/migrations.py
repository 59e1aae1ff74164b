"""Brings the content of a bundle that an earlier release stored up to the current format."""

from typing import Any

FORMAT = 2

Fields = dict[str, Any]


def migrate(fields: Fields, stored_format: int) -> Fields:
    for number in range(stored_format, FORMAT):
        fields = _MIGRATIONS[number](fields)
    return fields


def _from_format_1(fields: Fields) -> Fields:
    return fields | {"layout": _layout_from_format_1(fields["layout"])}


def _layout_from_format_1(layout: Fields) -> Fields:
    return layout


_MIGRATIONS = {1: _from_format_1}
