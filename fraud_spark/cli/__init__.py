"""The `fraud-spark` command."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence

from fraud_spark.cli.commands import app
from fraud_spark.cli.execution import print_error
from fraud_spark.errors import FraudSparkError


def in_session() -> None:
    """For a platform that runs a wheel inside its own session and needs an exception to fail."""
    if code := app(prog_name="fraud-spark", standalone_mode=False):
        raise FraudSparkError(f"The job failed with exit code {code}.")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. A failure becomes one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A scheduler may give us an ASCII locale.
        sys.stdout.reconfigure(encoding="utf-8")
    # Before it raises a failure, pyspark prints it as a warning with all of Java's stack.
    warnings.filterwarnings("ignore", "toPandas attempted Arrow")
    atexit.register(gc.freeze)  # Or Python ends with half a second of collecting garbage.
    try:
        app(arguments, prog_name="fraud-spark")
    except SystemExit as done:
        return int(done.code or 0)
    except Exception as error:
        return print_error(error)
    return 0
