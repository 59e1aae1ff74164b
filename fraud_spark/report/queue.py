"""The alert queue as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def queue_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_escape_formula, ["rank", *header]))
    writer.writerows([rank, *map(_escape_formula, row)] for rank, row in enumerate(rows, start=1))
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet show text as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
