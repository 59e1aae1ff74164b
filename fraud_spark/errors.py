"""The failures that a user can act on. Each becomes one message and an exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class FraudSparkError(Exception):
    """The job failed for a reason that the message explains."""

    exit_code = 1


class BadInput(FraudSparkError):
    """The config, the data or the command line is wrong."""

    exit_code = 2


class GateFailed(FraudSparkError):
    """A check on leaks, data quality or drift stopped the job."""

    exit_code = 3


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with its leading space, or nothing."""
    spelt = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), spelt, n=1)
    return f' Did you mean "{spelt[nearest[0]]}"?' if nearest else ""
