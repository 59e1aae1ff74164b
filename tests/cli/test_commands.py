import os
import subprocess
import sys
from pathlib import Path

import pytest

from fraud_spark.cli import in_session
from fraud_spark.cli.commands import app
from fraud_spark.config.loading import load_config
from fraud_spark.errors import BadInput
from fraud_spark.report.terminal import Terminal
from fraud_spark.store.runs import Run
from fraud_spark.workflows.job import Job

ROOT = Path(__file__).parents[2]


def command(*words, **environment):
    line = [sys.executable, "-X", "importtime"] if "--help" in words else [sys.executable]
    line += [Path(sys.executable).with_name("fraud-spark"), *words]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def test_help_does_not_load_spark():
    done = command("score", "--help")
    assert "--until" in done.stdout
    assert "typer" in done.stderr
    assert "pyspark" not in done.stderr


@pytest.mark.parametrize(
    ("version", "message"), [(None, "Java was not found"), ("21.0.2", "Java 21 is not supported")]
)
def test_missing_or_unsupported_java_is_one_line(tmp_path, version, message):
    if version:
        java = tmp_path / "bin" / "java"
        java.parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        java.chmod(0o755)
    done = command("simulate", tmp_path / "rows", JAVA_HOME=str(tmp_path))
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_inside_a_platform_a_failure_is_raised(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["wheel", "train", "none.yaml"])
    with pytest.raises(BadInput, match=r"none\.yaml"):
        in_session()


def test_every_command_has_a_script_for_spark_submit():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert {file.stem for file in ROOT.glob("jobs/*.py")} == commands


@pytest.mark.parametrize("file", sorted(ROOT.glob("conf/*.yaml")), ids=lambda file: file.stem)
def test_the_shipped_configs_are_valid(file):
    assert Job.of("train", load_config(str(file)), Terminal()).config.columns.label


def test_secrets_are_masked_in_the_record():
    run = Run("1", "train", "cards", {"input": {"path": "s3a://KEY:se/cret@bucket/x"}})
    assert run.record()["config"] == {"input": {"path": "s3a://KEY:***@bucket/x"}}
