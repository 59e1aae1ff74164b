"""Times whole jobs on many rows, on many columns and on one day. The data is made in FOLDER.

python benchmarks/scale.py train FOLDER   the default config with history, on 3M and 30M rows
python benchmarks/scale.py score FOLDER   100M rows in one job, with no history
python benchmarks/scale.py wide FOLDER    the default config on 500 columns
python benchmarks/scale.py day FOLDER     50,000 rows, beside starting Spark to write a Delta table
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
import yaml
from clusters import standalone, submitted

app = typer.Typer(add_completion=False)
Folder = Annotated[Path, typer.Argument(resolve_path=True)]
COMMAND = Path(sys.executable).with_name("fraud-spark")
PAYMENT_SETTINGS: dict[str, Any] = {
    "columns": {
        "id": "payment_id",
        "label": "is_fraud",
        "time": "booked_at",
        "amount": "amount",
        "entities": ["card_id", "merchant_id"],
    },
    "label_delay": "7d",
    "segments": ["channel"],
    "alerts": {"review_cost": 5},
}
XGBOOST = {"models": {"xgboost": {"kind": "xgboost", "params": {"n_estimators": 100}}}}
NO_ENTITIES = {"entities": [], "exclude": ["card_id", "merchant_id"]}
NO_HISTORY = {"columns": PAYMENT_SETTINGS["columns"] | NO_ENTITIES} | XGBOOST
FLOOR = """import sys
from fraud_spark.runtime.session import get_session
get_session(small=True).range(50_000).write.format("delta").save(sys.argv[1])"""


def seconds(*words: object) -> float:
    started = time.perf_counter()
    subprocess.run([*map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def payments(folder: Path, rows: int) -> Path:
    if not (table := folder / f"payments-{rows}").exists():
        seconds(COMMAND, "simulate", table, "--rows", rows)
    return table


def configured(table: Path, name: str, **settings: object) -> Path:
    output, config = table.with_name(f"{name}-out"), table.with_name(f"{name}.yaml")
    shutil.rmtree(output, ignore_errors=True)
    paths = {"input": {"path": str(table)}, "output": {"path": str(output)}}
    config.write_text(yaml.safe_dump(paths | settings))
    return config


@app.command()
def train(folder: Folder, rows: list[int] | None = None, executor_memory: str = "4g") -> None:
    tables = [payments(folder, count) for count in rows or (3_000_000, 30_000_000)]
    with standalone(folder, executor_memory) as options:
        for table in tables:
            submitted(options, "train", configured(table, table.name, **PAYMENT_SETTINGS))


@app.command()
def score(folder: Folder, rows: int = 100_000_000, executor_memory: str = "4g") -> None:
    config = configured(payments(folder, 300_000), "score", **NO_HISTORY)
    table = payments(folder, rows)
    seconds(COMMAND, "train", config)
    with standalone(folder, executor_memory) as options:
        submitted(options, "score", config, "--input", table)


@app.command()
def wide(folder: Folder, rows: int = 100_000, columns: int = 500) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns)).astype("float32")).add_prefix("x")
    bad = random.logistic(size=rows) < table.iloc[:, :10].sum(axis=1) / 2 - 4
    table.assign(id=table.index, bad=bad).to_parquet(folder / "wide", row_group_size=10_000)
    submitted(
        [], "train", configured(folder / "wide", "wide", columns={"id": "id", "label": "bad"})
    )


@app.command()
def day(folder: Folder) -> None:
    """The simulated table has 120 days. The second day finds the output tables there already."""
    table = payments(folder, 120 * 50_000)
    for name, settings in (("plain", NO_HISTORY), ("history", PAYMENT_SETTINGS | XGBOOST)):
        config = configured(payments(folder, 300_000), name, **settings)
        seconds(COMMAND, "train", config)
        for date in ("2024-04-28", "2024-04-29"):
            ours = seconds(COMMAND, "score", config, "--input", table, "--date", date)
            least = seconds(sys.executable, "-c", FLOOR, folder / f"{name}-out" / date)
            print(f"{name}, {date}: {ours:.1f} s, {ours / least:.2f} times {least:.1f} s")


if __name__ == "__main__":
    app()
