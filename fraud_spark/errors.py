"""The failures that a user can act on. Each becomes one message and an exit code."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from fraud_spark.masking import masked

CAUTION = "Caution: "
"""Starts a note that bears on how far the metrics can be trusted."""


class FraudSparkError(Exception):
    """The job failed for a reason that the message explains."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(masked(message))


class BadInput(FraudSparkError):
    """The config, the data or the command line is wrong."""

    exit_code = 2


class GateFailed(FraudSparkError):
    """A check on leaks, data quality or drift stopped the job."""

    exit_code = 3


@contextmanager
def in_file(path: str) -> Iterator[None]:
    """Puts the config's name before any message about its settings."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


@contextmanager
def naming(setting: str, instead: str) -> Iterator[None]:
    """For shared code whose messages name `setting`, where the user has another to change."""
    try:
        yield
    except BadInput as error:
        raise BadInput(str(error).replace(setting, instead)) from None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with its leading space, or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def root_cause(error: BaseException) -> str:
    """The one line that matters in a failure that has crossed from a task to the driver."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    causes = [
        line for line in lines if re.match(r"(Caused by: |: )?[\w.$]*(Error|Exception)\b", line)
    ]
    cause = (causes[-1] if causes else lines[0]).removeprefix("Caused by").lstrip(": ")
    return masked(cause)[:500]
