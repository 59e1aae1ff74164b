"""The sockets of a real local job, listed for as long as it runs."""

import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

MANY_ROUNDS = {"n_estimators": 150, "learning_rate": 0.02}


def addresses_listened_on(job):
    found, deadline = set(), time.monotonic() + 400
    while job.poll() is None and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            driver = psutil.Process(job.pid)
            for process in [driver, *driver.children(recursive=True)]:
                sockets = process.net_connections("tcp")
                found |= {own.laddr.ip for own in sockets if own.status == psutil.CONN_LISTEN}
        time.sleep(0.1)
    job.finish(seconds=1)
    return {ip_address(address.removeprefix("::ffff:")) for address in found}


@pytest.mark.parametrize(
    "launcher",
    [Path(sys.executable).with_name("fraud-spark"), Path(__file__).parents[2] / "spark-submit.sh"],
    ids=lambda launcher: launcher.name,
)
def test_training_on_two_workers_listens_on_loopback_only(start, project, launcher):
    models = {kind: {"kind": kind, "params": MANY_ROUNDS} for kind in ("xgboost", "lightgbm")}
    project.configure(
        models=models, workers=2, input={"path": str(project.folder / "rows.parquet")}
    )
    # Without the variable that keeps the other tests' processes on loopback.
    job = start("env", "-u", "SPARK_LOCAL_IP", launcher, "train", project.config)
    addresses = addresses_listened_on(job)
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
