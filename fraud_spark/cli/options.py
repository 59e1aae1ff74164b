"""The arguments and options that several commands share."""

from datetime import date
from typing import Annotated, Literal

from typer import Argument, Option

from fraud_spark.errors import BadInput


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise BadInput(f'"{text}" is not a date. Write it as 2024-01-31.') from None


def day_option(flag: str, text: str) -> object:
    return Option(flag, parser=_day, metavar="YYYY-MM-DD", help=text)


Conf = Annotated[str, Argument(metavar="CONF", help="The job's YAML config.")]
Data = Annotated[str, Argument(metavar="DATA", help="A Parquet, Delta or CSV path.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY.PATH=VALUE", help="Override a setting.")
]
InputSet = Annotated[
    list[str] | None, Option("--set", metavar="input.KEY=VALUE", help="Say how to read DATA.")
]
Json = Annotated[
    bool,
    Option("--json", help="Print the run's record as JSON, and nothing else, on standard output."),
]
Input = Annotated[
    str | None, Option("--input", metavar="PATH", help="Rows other than the configured input.")
]
SourceName = Annotated[
    str | None,
    Option(
        "--source",
        metavar="NAME",
        help="The name to store scores under. Default: the config's, or the --input path.",
    ),
]
Day = Annotated[date | None, day_option("--date", "One day.")]
From = Annotated[date | None, day_option("--from", "The first day.")]
Until = Annotated[date | None, day_option("--until", "The day after the last.")]
Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="VERSION",
        help="A version other than the one in force. Its scores are in shadow_scores.",
    ),
]
AllowEmpty = Annotated[bool, Option("--allow-empty", help="Accept days with few or no rows.")]
Replace = Annotated[
    bool, Option("--replace", help="Also withdraw stored scores whose rows are gone.")
]
ByPeriod = Annotated[
    Literal["day", "month", "quarter"] | None,
    Option(help="Also by each such period. Widens the dates to whole periods."),
]
Catalog = Annotated[bool, Option("--table", help="DATA is the name of a catalog table.")]
