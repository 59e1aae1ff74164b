"""A standalone cluster on this machine, and timed jobs on it or in local mode."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from fraud_spark.runtime import jars, jvm

SUBMIT = Path(__file__).parents[1] / "spark-submit.sh"
ENVIRONMENT = os.environ | {
    "SPARK_HOME": str(jars.spark_home()),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "FRAUD_SPARK_PYTHON": sys.executable,
}


@contextmanager
def standalone(folder: Path, memory: str) -> Iterator[list[str]]:
    """The options that submit to it. It has an executor for each core, and a driver of 2 GB."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, cores, log = f"spark://127.0.0.1:{port}", jvm.cores(), folder / "cluster.log"
    worker = ["worker.Worker", "--cores", "1", "--memory", memory, "--work-dir"]
    daemons = [["master.Master", "--port", str(port)]]
    daemons += [[*worker, f"{folder}/worker-{number}", url] for number in range(cores)]
    launcher, loopback = jars.spark_home() / "bin" / "spark-class", ["--host", "127.0.0.1"]
    with ExitStack() as running, log.open("w") as out:
        for name, *options in daemons:
            words = [launcher, f"org.apache.spark.deploy.{name}", *loopback, "--webui-port", "0"]
            daemon = subprocess.Popen([*words, *options], env=ENVIRONMENT, stdout=out, stderr=out)
            running.callback(daemon.terminate)
        deadline = time.monotonic() + 120
        while log.read_text().count("Registering worker") < cores:
            if time.monotonic() > deadline:
                raise SystemExit(f"The cluster did not start. See {log}.")
            time.sleep(1)
        settings = {
            "spark.driver.memory": "2g",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.executor.memory": memory,
            "spark.executor.extraJavaOptions": "-XX:+UseParallelGC",
            "spark.cores.max": cores,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.sql.shuffle.partitions": 16 * cores,
            "spark.databricks.delta.snapshotPartitions": 1,
        }
        pairs = (("--conf", f"{key}={value}") for key, value in settings.items())
        yield ["--master", url, *(word for pair in pairs for word in pair)]


def submitted(options: Sequence[str], job: str, config: Path, *arguments: object) -> float:
    """Prints the job's steps, its notes and the driver's peak memory, and returns its seconds."""
    started, log = time.perf_counter(), config.with_suffix(f".{job}.log")
    words = [SUBMIT, *options, job, config, *map(str, arguments), "--json"]
    peaks = {"Java": 0, "Python": 0}
    with log.open("w") as out:
        driver = psutil.Popen(words, env=ENVIRONMENT, stdout=out, stderr=out)
        while driver.poll() is None:
            with suppress(psutil.Error):
                python = max((child.memory_info().rss for child in driver.children()), default=0)
                now = {"Java": driver.memory_info().rss, "Python": python}
                peaks = {name: max(peak, now[name]) for name, peak in peaks.items()}
            time.sleep(0.5)
    if driver.returncode:
        raise SystemExit(f"{job} failed. See {log}.")
    seconds = time.perf_counter() - started
    record = json.loads([line for line in log.read_text().splitlines() if line[:1] == "{"][-1])
    memory = ", ".join(f"{name} {peak / 2**20:,.0f} MB" for name, peak in peaks.items())
    lines = [f"{job} {config.stem}: {seconds:.0f} s. Driver: {memory}", record["timings"]]
    print(*lines, *record["notes"], sep="\n  ", flush=True)
    return seconds
