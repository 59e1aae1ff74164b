import shutil
import sys
import tomllib
from pathlib import Path

from deltalake import DeltaTable

ROOT = Path(__file__).parents[2]


def test_a_wheel_runs_the_demo_beside_a_spark_that_it_did_not_install(start, bare_python, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "fraud_spark", source / "fraud_spark")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip = (sys.executable, "-m", "pip")
    start(*pip, "wheel", "--no-deps", source).finish()
    shutil.rmtree(source)
    wheel = next(tmp_path.glob("*.whl"))
    start(
        *pip, "--python", bare_python, "install", "--no-deps", "--ignore-installed", wheel
    ).finish()

    output = start(bare_python.with_name("fraud-spark"), "demo").finish(seconds=600)
    assert (tmp_path / output.splitlines()[-1].removeprefix("Report: ")).stat().st_size > 100_000
    assert len(DeltaTable(tmp_path / "out" / "demo" / "scores").partitions()) == 29
    assert "Hit rate among reviewed alerts" in output


def test_the_platform_requirements_are_the_dependencies_without_spark():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "requirements-platform.txt").read_text().splitlines()[1:]
    assert listed == [line for line in declared if "spark" not in line]
