"""Finds Java, and fetches the jars that the Python wheels do not carry."""

import os
import re
import shutil
import subprocess
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from xml.sax.saxutils import quoteattr

from fraud_spark.errors import FraudSparkError

SUPPORTED_JAVA = (11, 17)
SYNAPSEML = ("com.microsoft.azure", "synapseml-lightgbm_2.12", "1.1.3")
_SYNAPSEML_NEEDS = (
    "synapseml-",
    "lightgbmlib",
    "isolation-forest",
    "spray-json",
    "scalactic",
    "spark-avro",
)
"""Of its other dependencies, Spark has its own versions or these two estimators make no use."""


def java() -> str:
    """The Java that Spark will start, if Spark's Arrow works on it."""
    home = os.environ.get("JAVA_HOME")
    command = shutil.which(str(Path(home, "bin", "java")) if home else "java")
    report = command and subprocess.run([command, "-version"], capture_output=True, text=True)
    major = report and re.search(r'version "(?:1\.)?(\d+)', report.stderr)
    if not command or not major:
        where = f"under JAVA_HOME ({home})" if home else "on PATH"
        raise FraudSparkError(f"Java was not found {where}. Install Java 17 and set JAVA_HOME.")
    if int(major[1]) not in SUPPORTED_JAVA:
        raise FraudSparkError(f"Java {major[1]} is not supported. Point JAVA_HOME at Java 17.")
    return command


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fraud-spark")


def delta_jars() -> list[Path]:
    """The jars of the installed Delta version, fetched on first use, unless Spark has its own."""
    if os.environ.get("FRAUD_SPARK_JARS") == "provided":
        return []
    jars = fetched("io.delta", "delta-spark_2.12", version("delta-spark"))
    return [jar for jar in jars if jar.name.startswith("delta-")]  # Spark has the others.


def synapseml_jars() -> list[Path]:
    if os.environ.get("FRAUD_SPARK_JARS") == "provided":
        return []
    return [jar for jar in fetched(*SYNAPSEML) if jar.name.startswith(_SYNAPSEML_NEEDS)]


def needed(synapseml: bool) -> list[Path]:
    return [*delta_jars(), *(synapseml_jars() if synapseml else ())]


def fetched(group: str, artifact: str, release: str) -> list[Path]:
    """An artifact and its dependencies, from the local folder once they are there."""
    root = Path(os.environ.get("FRAUD_SPARK_JARS") or cache_folder()).resolve()
    folder = root / f"{artifact}-{release}"
    if not folder.is_dir():
        _fetch(group, artifact, release, folder)
    return sorted(folder.glob("*.jar"))


def spark_home() -> Path:
    """The Spark that pyspark will start."""
    package = find_spec("pyspark")
    return Path(os.environ.get("SPARK_HOME") or Path(str(package and package.origin)).parent)


def _fetch(group: str, artifact: str, release: str, folder: Path) -> None:
    """Resolve with Spark's own Ivy, against one repository. `folder` appears whole or not."""
    mirror = os.environ.get("FRAUD_SPARK_MAVEN")
    root = f"root={quoteattr(mirror)}" if mirror else ""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "ivy.xml").write_text(
            '<ivysettings><settings defaultResolver="maven"/><resolvers>'
            f'<ibiblio name="maven" m2compatible="true" {root}/></resolvers></ivysettings>'
        )
        command = [
            *(java(), "-cp", str(spark_home() / "jars" / "*"), "org.apache.ivy.Main"),
            *("-settings", "ivy.xml", "-cache", f"{scratch}/cache", "-confs", "default"),
            *("-dependency", group, artifact, release),
            *("-retrieve", f"{scratch}/jars/[artifact]-[revision].[ext]"),
        ]
        if subprocess.run(command, cwd=scratch, capture_output=True).returncode:
            raise FraudSparkError(
                f"Could not fetch {group}:{artifact}:{release} from Maven. Name a mirror in "
                f"FRAUD_SPARK_MAVEN, or copy the jars into {folder}."
            )
        try:
            Path(scratch, "jars").rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another job has just fetched the same jars.
                raise
