"""The parts of a page, and their rendering into one file that needs no network."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined

from fraud_spark.runtime.jars import cache_folder


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    spec: dict[str, Any]
    wide: bool = False


@dataclass(frozen=True)
class Cell:
    """A value, with something smaller beneath it, such as its interval."""

    value: str
    aside: str = ""


Rows = Sequence[Sequence[str | Cell]]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Rows
    caption: str = ""
    text_columns: int = 1
    wide: bool = True
    folded: bool = False


@dataclass(frozen=True)
class Tiles:
    cells: dict[str, Cell]


@dataclass(frozen=True)
class BulletList:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Listing:
    title: str
    text: str


Block = Chart | Table | Tiles | BulletList | Listing | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def render(kind: str, title: str, about: dict[str, str], sections: Sequence[Section]) -> str:
    """Every text is escaped. Sections with no blocks are left out."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("page.html.j2").render(
        kind=kind,
        title=title,
        about=about,
        sections=[section for section in sections if section.blocks],
        vega=_vega(),
    )


@cache
def _vega() -> str:
    """Bundling Vega takes longer than the rest of a page, so the result is kept between jobs."""
    cached = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return cached.read_text("utf-8")
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        draft = cached.with_suffix(f".{os.getpid()}")
        draft.write_text(script, "utf-8")
        draft.replace(cached)
    return script
