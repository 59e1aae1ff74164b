"""Times the default config, with entity history, on a standalone cluster on this machine.

    python benchmarks/scale.py train FOLDER 3000000 30000000
    python benchmarks/scale.py wide FOLDER

The cluster has a worker of one core for each core here, and the driver has 2 GB.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import typer
import yaml

from fraud_spark import jars
from fraud_spark.workflows.simulate import PAYMENT_SETTINGS

app = typer.Typer(add_completion=False)
SUBMIT = Path(__file__).parents[1] / "spark-submit.sh"
ENVIRONMENT = os.environ | {
    "SPARK_HOME": str(jars.spark_home()),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "FRAUD_SPARK_PYTHON": sys.executable,
}


@contextmanager
def cluster(folder: Path, memory: str) -> Iterator[list[str]]:
    """The options that submit to it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, cores = f"spark://127.0.0.1:{port}", os.cpu_count() or 1
    daemons = [["master.Master", "--port", str(port)]] + [
        [
            "worker.Worker",
            "--cores",
            "1",
            "--memory",
            memory,
            "--work-dir",
            f"{folder}/worker-{n}",
            url,
        ]
        for n in range(cores)
    ]
    with ExitStack() as running, (folder / "cluster.log").open("w") as log:
        for name, *options in daemons:
            launcher = [
                jars.spark_home() / "bin" / "spark-class",
                f"org.apache.spark.deploy.{name}",
            ]
            words = [*launcher, "--host", "127.0.0.1", "--webui-port", "0", *options]
            running.callback(subprocess.Popen(words, env=ENVIRONMENT, stdout=log, stderr=log).kill)
        while (folder / "cluster.log").read_text().count("Registering worker") < cores:
            time.sleep(1)
        settings = {
            "spark.driver.memory": "2g",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.executor.memory": memory,
            "spark.executor.extraJavaOptions": "-XX:+UseParallelGC -XX:+UseTransparentHugePages",
            "spark.cores.max": cores,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.sql.shuffle.partitions": 8 * cores,
            "spark.databricks.delta.snapshotPartitions": 1,
        }
        yield [
            "--master",
            url,
            *(w for pair in settings.items() for w in ("--conf", "{}={}".format(*pair))),
        ]


def submitted(options: list[str], job: str, config: Path) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        [SUBMIT, *options, job, config, "--json"], env=ENVIRONMENT, capture_output=True, text=True
    )
    config.with_suffix(".log").write_text(done.stdout + done.stderr)
    done.check_returncode()
    record, seconds = json.loads(done.stdout.splitlines()[-1]), time.perf_counter() - started
    print(
        f"{job} {config.stem}: {seconds:.0f} s",
        record["timings"],
        *record["notes"],
        sep="\n  ",
        flush=True,
    )
    return seconds


def configured(folder: Path, name: str, **settings: object) -> Path:
    paths = {"input": {"path": str(folder / name)}, "output": {"path": str(folder / f"{name}-out")}}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(paths | settings))
    return folder / f"{name}.yaml"


@app.command()
def train(folder: Path, sizes: list[int], executor_memory: str = "3g") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder, seconds = folder.resolve(), []
    with cluster(folder, executor_memory) as options:
        for rows in sizes:
            if not (folder / f"payments-{rows}").exists():
                simulate = [SUBMIT, "simulate", folder / f"payments-{rows}", "--rows", str(rows)]
                subprocess.run(simulate, env=ENVIRONMENT, check=True)
            seconds.append(
                submitted(
                    options, "train", configured(folder, f"payments-{rows}", **PAYMENT_SETTINGS)
                )
            )
    print(
        f"{sizes[-1] / sizes[0]:g} times the rows take {seconds[-1] / seconds[0]:.1f} times as long"
    )


@app.command()
def wide(folder: Path, rows: int = 50_000, columns: int = 500) -> None:
    """In local mode."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns)).astype("float32")).add_prefix("x")
    table["bad"] = random.logistic(size=rows) < table.iloc[:, :10].sum(axis=1) / 2 - 4
    table.assign(id=table.index).to_parquet(folder / "wide", row_group_size=10_000)
    submitted(
        [], "train", configured(folder.resolve(), "wide", columns={"id": "id", "label": "bad"})
    )


if __name__ == "__main__":
    app()
