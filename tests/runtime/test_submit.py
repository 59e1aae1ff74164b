"""The command line that spark-submit.sh builds, for platforms that the tests cannot start."""

import zipfile
from pathlib import Path

import pytest

from fraud_spark.errors import BadInput
from fraud_spark.runtime.submit import command

ROOT = Path(__file__).parents[2]


def settings(line):
    return dict(line[n + 1].split("=", 1) for n, word in enumerate(line) if word == "--conf")


def test_cluster_mode_ships_code_config_jars_and_environment_beside_the_users_own():
    config, properties = ROOT / "conf" / "ulb.yaml", ROOT / "conf" / "spark" / "yarn.properties"
    options = [
        "--properties-file",
        str(properties),
        "--deploy-mode=cluster",
        "--jars",
        "own.jar",
        "--verbose",
    ]
    options += [
        "--name",
        "train",
        "--conf",
        "spark.sql.extensions=Own",
        "--environment",
        "env.tar.gz",
    ]
    line = command(ROOT / "jobs", [*options, "score", str(config), "--source", "a b"])
    found = settings(line)

    assert line[-4:] == [str(ROOT / "jobs" / "score.py"), "ulb.yaml", "--source", "a b"]
    assert found["spark.files"] == str(config)
    assert found["spark.jars"].startswith("own.jar,")
    assert "delta-spark" in found["spark.jars"]
    assert found["spark.sql.extensions"] == "Own,io.delta.sql.DeltaSparkSessionExtension"
    assert found["spark.archives"] == "env.tar.gz#environment"
    assert "fraud_spark/api.py" in zipfile.ZipFile(found["spark.submit.pyFiles"]).namelist()
    assert "spark.driver.host" not in found


def test_a_local_master_listens_on_loopback_and_keeps_the_users_memory():
    found = settings(command(ROOT / "jobs", ["--driver-memory", "3g", "train", "c.yaml"]))
    assert found["spark.driver.bindAddress"] == "127.0.0.1"
    assert "spark.driver.memory" not in found


def test_an_unknown_job_lists_the_real_ones():
    with pytest.raises(BadInput, match=r'one of alerts, backtest, demo.*Did you mean "train"'):
        command(ROOT / "jobs", ["--master", "local", "trian"])


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (["train", "ulb.yaml"], False),
        (["score", "ulb_every_kind.yaml"], False),
        (["train", "ulb_every_kind.yaml"], True),
        (["run", "ulb.yaml", "--set=models={m: {kind: lightgbm}}"], True),
    ],
)
def test_synapseml_is_added_only_to_train_a_kind_that_needs_it(words, wanted):
    job, config, *rest = words
    line = command(ROOT / "jobs", ["--master", "yarn", job, str(ROOT / "conf" / config), *rest])
    assert ("synapseml-lightgbm" in settings(line)["spark.jars"]) == wanted
