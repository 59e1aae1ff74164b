"""From a command line to a job, and from its failure to one message."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from fraud_spark.errors import BadInput, FraudSparkError, in_file, root_cause
from fraud_spark.masking import masked

if TYPE_CHECKING:
    from fraud_spark.config.input import InputConfig
    from fraud_spark.workflows.job import Job


def data_source(data: str, is_table: bool, overrides: list[str] | None) -> "InputConfig":
    from fraud_spark.config.loading import with_overrides

    for override in overrides or []:
        if not override.strip().startswith(("input.", "input=")):
            raise BadInput(f'--set takes only input.KEY=VALUE here, found "{override}".')
    return with_overrides({"input": {"table" if is_table else "path": data}}, overrides or []).input


@contextmanager
def run_job(
    name: str,
    conf: str,
    overrides: list[str] | None,
    as_json: bool,
    input_path: str | None = None,
    prints_data: bool = False,
    is_one_day: bool = False,
) -> Iterator["Job"]:
    from fraud_spark.report.terminal import Terminal
    from fraud_spark.workflows.job import Job, read_config

    config = read_config(conf, overrides or [])
    with in_file(conf):
        job = Job.of(name, config, Terminal(results_to_stderr=as_json or prints_data))
    job.input_path, job.is_one_day = input_path, is_one_day
    try:
        with job.recorded():
            yield job
    except (Exception, KeyboardInterrupt) as error:
        if not as_json:
            raise
        # The message goes first: under spark-submit the record is the last line of one stream.
        job.record_failure(error)
        raise typer.Exit(print_error(error)) from None
    finally:
        if as_json:
            print(json.dumps(job.run.record()))


def print_error(error: BaseException) -> int:
    """Print one message, and return the exit code."""
    if isinstance(error, FraudSparkError):
        print(f"fraud-spark: {error}", file=sys.stderr, flush=True)
        return error.exit_code
    if os.environ.get("FRAUD_SPARK_LOG"):
        print(masked("".join(traceback.format_exception(error))), end="", file=sys.stderr)
    message = f"fraud-spark: {root_cause(error)} (FRAUD_SPARK_LOG=warn shows more)"
    print(message, file=sys.stderr, flush=True)
    return 1
