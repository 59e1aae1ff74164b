"""Runs the configs of conf/studies on a folder of public data, and prints their metrics.

    python benchmarks/studies.py DATA_FOLDER            every run
    python benchmarks/studies.py DATA_FOLDER a a_raw    some of them

docs/results.md names the files that the folder must hold.
"""

from pathlib import Path
from typing import Annotated, NamedTuple

import pandas as pd
import typer
import yaml
from deltalake import DeltaTable
from sklearn.model_selection import train_test_split

from fraud_spark.cli import main as fraud_spark
from fraud_spark.runtime.session import get_session

CONF = Path(__file__).parents[1] / "conf" / "studies"
METRICS = ("roc_auc", "average_precision", "f1", "precision", "recall", "mcc", "log_loss")


class Run(NamedTuple):
    config: str
    overrides: tuple[str, ...] = ()
    fixed_test: bool = False


def _logistic_on(*columns: str) -> tuple[str, ...]:
    return (
        "models={logistic: {kind: logistic_regression}}",
        f"columns={{features: [{', '.join(columns)}]}}",
    )


RUNS = {
    "a": Run("a_loans"),
    "a_raw": Run("a_loans", ("input.profile=null",)),
    "b": Run("b_harmony"),
    "b_history": Run("b_history"),
    "c": Run("c_lending_club"),
    "c_instalment": Run("c_lending_club", _logistic_on("installment")),
    "c_income": Run("c_lending_club", _logistic_on("annual_inc")),
    "c_both": Run("c_lending_club", _logistic_on("installment", "annual_inc")),
    "d": Run("d_grid", fixed_test=True),
    "d_best": Run("d_best", fixed_test=True),
    "e": Run("e_mobile_money"),
    "e_no_balances": Run(
        "e_mobile_money", ("columns.allow=[]", "columns.derived={hour: step % 24}")
    ),
}


def source_of(config: Path, data: Path) -> Path:
    return data / Path(yaml.safe_load(config.read_text())["input"]["path"]).name


def with_test_column(source: Path, target: Path) -> Path:
    """Study D's test part has 98 frauds, as this split of scikit-learn's does."""
    rows = pd.read_parquet(source)
    _, test = train_test_split(rows.index, test_size=0.2, random_state=42)
    rows.assign(is_test=rows.index.isin(test)).to_parquet(target, row_group_size=50_000)
    return target


def metrics_table(output: Path) -> pd.DataFrame:
    """Of the latest version: on test rows with intervals or, with none, as means over the folds."""
    table = DeltaTable(output / "metrics").to_pyarrow_table().to_pandas()
    rows = table.query("period == 'all' and segment == 'all'")
    rows = rows[rows.model_version == rows.model_version.max()]
    if "test" in set(rows.split):
        rows = rows[(rows.split == "test") & rows.metric.isin(METRICS)]
        ends = (" ({:.3f}-{:.3f})".format(*pair) for pair in zip(rows.low, rows.high, strict=True))
        cells = rows.value.map("{:.4f}".format) + [end * ("nan" not in end) for end in ends]
        return rows.assign(cell=cells).pivot(index="model", columns="metric", values="cell")
    wide = rows[rows.split == "validation"].pivot(index="model", columns="metric", values="value")
    mean, sd = (
        {m: wide[f"{m}_fold_{s}"].map("{:.4f}".format) for m in METRICS} for s in ("mean", "sd")
    )
    return pd.DataFrame({name: mean[name] + " ± " + sd[name] for name in METRICS})


def main(
    data: Path,
    runs: Annotated[list[str] | None, typer.Argument(help=", ".join(RUNS))] = None,
    output: Path = Path("out/studies"),
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    get_session(synapseml=True)
    for name in runs or RUNS:
        run, folder = RUNS[name], (output / name).resolve()
        config = CONF / f"{run.config}.yaml"
        source = source_of(config, data)
        settings = [*run.overrides, f"output.path={folder}"]
        if run.fixed_test:
            source = with_test_column(source, output / f"{name}.parquet")
            settings.append("columns.test=is_test")
        words = [
            word for setting in (*settings, f"input.path={source}") for word in ("--set", setting)
        ]
        if code := fraud_spark(["train", str(config), *words]):
            raise typer.Exit(code)
        print(f"\n== {name}\n{metrics_table(folder).to_string()}\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
