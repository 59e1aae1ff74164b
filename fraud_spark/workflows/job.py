"""One job from start to end: its session, its output, what it tells the user, and its record."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import SparkSession

from fraud_spark.config.job import Config
from fraud_spark.config.loading import MAX_CONFIG_BYTES, load_config, parse_config
from fraud_spark.data.profiles import with_profile
from fraud_spark.errors import BadInput, FraudSparkError, GateFailed, root_cause
from fraud_spark.masking import masked
from fraud_spark.models.training.specs import model_specs
from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.cluster import task_progress
from fraud_spark.runtime.session import get_session, is_small, job_settings, preload, warm_up
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.registry import new_run_id
from fraud_spark.store.runs import Run, write_run
from fraud_spark.store.warehouse import Warehouse

_TRAINING_JOBS = ("train", "run", "backtest")
_MAIN_JOBS = (*_TRAINING_JOBS, "score")
_TRAINING_IMPORTS = ("xgboost", "scipy.optimize", "fraud_spark.report.html.model")
_OUTCOMES = {BadInput.exit_code: "bad_input", GateFailed.exit_code: "stopped_by_gate"}


def read_config(path: str, overrides: Sequence[str]) -> Config:
    """A local file is checked before Spark starts. A URL needs Spark's file systems."""
    if "://" not in path:
        return load_config(path, overrides)
    file = StoragePath(get_session(), path)
    if not file.exists():
        raise BadInput(f"There is no config at {masked(path)}.")
    return parse_config(file.read(MAX_CONFIG_BYTES + 1), masked(path), overrides)


@dataclass
class Job:
    config: Config
    terminal: Terminal
    run: Run
    input_path: str | None = None
    """Given by --input."""
    is_one_day: bool = False
    detail: str = ""

    @classmethod
    def of(cls, name: str, config: Config, terminal: Terminal) -> "Job":
        """Checks all that can be checked without Spark."""
        config = with_profile(config)
        model_specs(config)
        settings = config.model_dump(mode="json", by_alias=True, exclude_none=True)
        return cls(config, terminal, Run(new_run_id(), name, config.name, settings))

    @cached_property
    def spark(self) -> SparkSession:
        config, trains = self.config, self.run.job in _TRAINING_JOBS
        if trains:
            preload(_TRAINING_IMPORTS)
        many_fits = trains and (
            config.grid or len(config.models) > 3 or any(m.search for m in config.models.values())
        )
        tables = (table.path for table in config.tables.values())
        small = self.is_one_day or is_small(config.input.path, self.input_path, *tables)
        synapseml, typical = trains and config.uses_synapseml, self.run.job in _MAIN_JOBS
        return get_session(None, small and not many_fits, synapseml, typical and not synapseml)

    @property
    def warehouse(self) -> Warehouse:
        if self.config.output is None:
            raise BadInput("output.path is required: the folder for tables, models and reports.")
        return Warehouse(
            StoragePath(self.spark, self.config.output.path), self.config.output.database
        )

    def note(self, *texts: str) -> None:
        """Tell the user once, and keep it for the record."""
        for text in map(masked, texts):
            if text not in self.run.notes:
                self.run.notes.append(text)
                self.terminal.say(text)

    def set_detail(self, detail: str) -> None:
        """Say what the current step is busy with."""
        self.detail = detail

    @contextmanager
    def step(self, label: str) -> Iterator[None]:
        started, self.detail = time.monotonic(), ""
        with self.terminal.progress(label, self._activity):
            yield
        self.run.timings[label] = round(
            self.run.timings.get(label, 0) + time.monotonic() - started, 2
        )

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """Run under the job's Spark settings, and add the outcome to `runs`."""
        started = time.monotonic()
        if not (self.config.input.path or self.config.input.table):
            raise BadInput("input.path or input.table is required.")
        warehouse = self.warehouse
        with job_settings(self.spark, self.config.timezone):
            if self.run.job in _MAIN_JOBS:
                warm_up(self.spark)
            if warehouse.database and not self.spark.catalog.databaseExists(warehouse.database):
                raise BadInput(
                    f'output.database: there is no database "{warehouse.database}". '
                    "Create it, or remove the setting."
                )
            try:
                yield
            except Exception as error:
                self.run.seconds = round(time.monotonic() - started, 2)
                self.record_failure(error)
                # Bad input leaves a new output path untouched, and a failure to record must
                # not hide the failure itself.
                with suppress(Exception):
                    if not isinstance(error, BadInput) or warehouse.table("runs").exists():
                        write_run(warehouse, self.run)
                raise
            self.run.seconds = round(time.monotonic() - started, 2)
            write_run(warehouse, self.run)
        if self.run.report:
            self.terminal.say(f"Report: {self.run.report}")

    def record_failure(self, error: BaseException) -> None:
        run, known = self.run, isinstance(error, FraudSparkError)
        run.exit_code = error.exit_code if isinstance(error, FraudSparkError) else 1
        run.outcome = _OUTCOMES.get(run.exit_code, "failed")
        run.message = str(error) if known else root_cause(error)

    def _activity(self) -> str:
        done, total = task_progress(self.spark)
        parts = [self.detail, f"{done} of {total} tasks" if total > 1 else ""]
        return f"({'; '.join(filter(None, parts))})" if any(parts) else ""
