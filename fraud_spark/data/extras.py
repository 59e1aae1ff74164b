"""Columns that a job wants beside the model's own: to keep, to weigh by or to break down by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import DataFrame

from fraud_spark import names
from fraud_spark.config.job import Config
from fraud_spark.data import headers, texts
from fraud_spark.data.kept import kept_sql
from fraud_spark.data.layout import Layout
from fraud_spark.data.typed import Typed
from fraud_spark.errors import BadInput

_TEST_MARKS = ("1", "1.0", "true", "yes", "test")


@dataclass(frozen=True)
class Extra:
    """Arrives under `prefix` and its cleaned name, unless its form has a column of its own."""

    setting: str
    name: str
    prefix: str
    form: Literal["own", "text", "weight", "test", "group"]

    def column(self, typed: Typed) -> str:
        scan = typed.parser.scan
        known = {*scan.spelt, *typed.profile.recipes_for(scan.spelt), *typed.layout.derived}
        if found := headers.find(self.name, known):
            return found
        raise scan.lacks(self.setting, self.name)

    def sql(self, typed: Typed, values: DataFrame) -> str:
        name = self.column(typed)
        column = texts.quoted(name)
        if self.form == "weight":
            return f"try_cast({column} AS DOUBLE) AS {names.WEIGHT}"
        text = texts.as_text(column, values.schema[name].dataType)
        if name in typed.layout.derived:
            text = typed.output(values, name, as_text=True)
        if self.form == "test":
            return f"coalesce(lower({text}) IN {_TEST_MARKS}, false) AS {names.GIVEN_TEST}"
        if self.form == "group":
            return f"{text} AS {names.GROUP}"
        if self.prefix == names.SEGMENT and (held := typed.layout.sensitive.get(name)):
            raise BadInput(
                f'{self.setting} is "{self.name}", which holds {held}. A segment is named after '
                "its value, so use another column, or derive a coarser one."
            )
        if codes := typed.profile.codes.get(name):
            cases = (f"WHEN '{n}' THEN {texts.literal(code)}" for n, code in enumerate(codes, 1))
            text = f"CASE {text} {' '.join(cases)} ELSE {text} END"
        return f"{text} AS {texts.quoted(self.prefix + name)}"


Extras = Sequence[Extra]


def extra_columns(extras: Extras, typed: Typed, rows: DataFrame) -> list[str]:
    """SQL for each of them."""
    prefixes = {extra.column(typed): extra.prefix for extra in extras if extra.form == "own"}
    kept = kept_sql(typed, rows, list(prefixes))
    own = [f"{kept[name]} AS {texts.quoted(prefix + name)}" for name, prefix in prefixes.items()]
    return own + [extra.sql(typed, rows) for extra in extras if extra.form != "own"]


def kept_columns(config: Config) -> list[Extra]:
    return [Extra("An entry of keep", name, names.KEPT, "own") for name in config.keep]


def measured_columns(config: Config) -> list[Extra]:
    segments = [Extra("An entry of segments", n, names.SEGMENT, "text") for n in config.segments]
    weight = config.columns.weight
    return segments + ([Extra("columns.weight", weight, "", "weight")] if weight else [])


def split_columns(config: Config) -> list[Extra]:
    split, test = config.split, config.columns.test
    extras = [Extra("columns.test", test, "", "test")] if test else []
    if split.cross_validation != "grouped":
        return extras
    if not (group := split.group_by or next(iter(config.columns.entities), None)):
        raise BadInput("Grouped folds need split.group_by, or an entry in columns.entities.")
    return [*extras, Extra("split.group_by", group, "", "group")]


def measures_of(rows: DataFrame, layout: Layout) -> list[str]:
    """SQL for the columns of `rows` that evaluation goes by."""
    own = [n for n in rows.columns if n == names.WEIGHT or n.startswith(names.SEGMENT)]
    card = [f"{texts.quoted(entity)} AS {names.CARD}" for entity in layout.entities[:1]]
    return [*map(texts.quoted, own), *card]
