"""Builds the spark-submit command line behind spark-submit.sh."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from fraud_spark.config.loading import load_config
from fraud_spark.errors import BadInput, FraudSparkError, did_you_mean
from fraud_spark.runtime import jars
from fraud_spark.runtime.cluster import is_local_master
from fraud_spark.runtime.session import DELTA_SETTINGS, QUIET_LOG, local_settings, package_zip

_FLAGS = ("--verbose", "-v", "--supervise")
_SETTINGS = {
    "--master": "spark.master",
    "--deploy-mode": "spark.submit.deployMode",
    "--driver-memory": "spark.driver.memory",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--jars": "spark.jars",
    "--files": "spark.files",
    "--py-files": "spark.submit.pyFiles",
    "--archives": "spark.archives",
}


def command(jobs: Path, arguments: Sequence[str]) -> list[str]:
    """The user's options, then the settings that they leave open, then the job."""
    options, (job, *rest) = _options(jobs, arguments)
    environment = dict(options).get("--environment")
    given = _given(options)
    local = is_local_master(given.get("spark.master") or os.environ.get("MASTER", "local"))
    in_cluster = given.get("spark.submit.deployMode") == "cluster"
    synapseml = job in ("train", "run") and _uses_synapseml(rest)
    settings = local_settings(synapseml=synapseml) if local else dict(DELTA_SETTINGS)
    lists = {"spark.sql.extensions": [settings["spark.sql.extensions"]]}
    if local:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    elif needed := jars.needed(synapseml):
        lists["spark.jars"] = [jar.as_uri() for jar in needed]
    if environment:
        lists["spark.archives"] = [f"{environment}#environment"]
        settings["spark.pyspark.python"] = "./environment/bin/python"
    elif not (in_cluster or "PYSPARK_PYTHON" in os.environ):
        settings["spark.pyspark.python"] = sys.executable
    if in_cluster:
        lists["spark.submit.pyFiles"] = [package_zip(jars.cache_folder())]
        if rest and Path(rest[0]).is_file():
            lists["spark.files"], rest[0] = [rest[0]], Path(rest[0]).name
    else:
        settings["spark.pyspark.driver.python"] = sys.executable
        settings.setdefault("spark.driver.defaultJavaOptions", QUIET_LOG)
    if local and (class_path := given.pop("spark.driver.extraClassPath", None)):
        settings["spark.driver.extraClassPath"] += os.pathsep + class_path

    added = {key: value for key, value in settings.items() if key not in given}
    for key, items in lists.items():
        added[key] = ",".join(dict.fromkeys([*filter(None, given.get(key, "").split(",")), *items]))
    kept = [
        (name, value)
        for name, value in options
        if name != "--environment" and _SETTINGS.get(name) not in added
    ]
    words = [word for option in kept for word in option if word]
    words += [word for key, value in added.items() for word in ("--conf", f"{key}={value}")]
    return [str(jars.spark_home() / "bin" / "spark-submit"), *words, str(jobs / f"{job}.py"), *rest]


def _uses_synapseml(arguments: Sequence[str]) -> bool:
    """A config that cannot be read here is left for the job to read, or to refuse."""
    words = [part for word in arguments for part in re.sub("^--set=", "--set\0", word).split("\0")]
    overrides = [value for name, value in pairwise(words) if name == "--set"]
    for path in (word for word in words if word.endswith((".yaml", ".yml")) or word == words[0]):
        with suppress(BadInput):
            return load_config(path, overrides).uses_synapseml
    return False


def _options(jobs: Path, arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    options, rest = [], list(arguments)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        name, equals, value = word.partition("=")
        options.append((name, value if equals or word in _FLAGS or not rest else rest.pop(0)))
    names = sorted(file.stem for file in jobs.glob("*.py"))
    if not rest or rest[0] not in names:
        hint = did_you_mean(rest[0], names) if rest else ""
        raise BadInput(
            "Usage: spark-submit.sh [spark-submit options] [--environment PACKED.tar.gz] JOB "
            f"ARGS..., where JOB is one of {', '.join(names)}.{hint}"
        )
    return options, rest


def _given(options: Sequence[tuple[str, str]]) -> dict[str, str]:
    """What spark-submit would take from the properties file and the options, in that order."""
    folder = Path(os.environ.get("SPARK_CONF_DIR") or jars.spark_home() / "conf")
    file = Path(dict(options).get("--properties-file") or folder / "spark-defaults.conf")
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    given = dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*?)[ \t]*$", text, re.MULTILINE))
    given |= dict(value.partition("=")[::2] for name, value in options if name in ("--conf", "-c"))
    return given | {_SETTINGS[name]: value for name, value in options if name in _SETTINGS}


if __name__ == "__main__":
    try:
        jars.java()
        line = command(Path(sys.argv[1]), sys.argv[2:])
    except FraudSparkError as error:
        print(f"fraud-spark: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    os.execve(line[0], line, os.environ | {"SPARK_HOME": str(jars.spark_home())})
