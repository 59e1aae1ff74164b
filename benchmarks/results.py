"""Measures the default models on a folder of public data, as docs/results.md describes.

    python benchmarks/results.py DATA_FOLDER                 the default models on every table
    python benchmarks/results.py DATA_FOLDER ulb sparkov     some of them
    python benchmarks/results.py DATA_FOLDER ulb_every_kind lending_club_every_kind

That page names the files that the folder must hold, and the scripts for its other sections. Each
job is a process of its own, so a training time includes starting Spark. It needs the `dev` extra.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
import yaml
from deltalake import DeltaTable
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split
from studies import metrics_table, source_of

CONF = Path(__file__).parents[1] / "conf"
KNOWN_SHARE = 0.8
HANDBOOK_DAY_0, HANDBOOK_WEEKS = date(2018, 4, 1), (115, 122, 129, 136)
CARDS_A_DAY = 100
Figures = dict[str, float]


def run_job(*words: object) -> float:
    """Returns the seconds that it took. Its output goes to standard error."""
    started = time.monotonic()
    command = [str(word) for word in (Path(sys.executable).with_name("fraud-spark"), *words)]
    if code := subprocess.run(command, stdout=sys.stderr).returncode:
        raise typer.Exit(code)
    return time.monotonic() - started


@dataclass
class Experiment:
    """One model, which never gets the labels that it is judged by."""

    folder: Path
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0

    def train(self, rows: pd.DataFrame, suffix: str = "parquet") -> None:
        # An earlier model would stay champion, and be the one that scores.
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        source = self.settings.get("input", {}) | {"path": self._save(rows, f"known.{suffix}")}
        paths = {"input": source, "output": {"path": str(self.folder / "out")}}
        config = {"split": {"test": 0}} | self.settings | paths
        (self.folder / "job.yaml").write_text(yaml.safe_dump(config))
        self.seconds = run_job("train", self.folder / "job.yaml")

    def score(self, *options: object) -> pd.Series:
        """By id, as text."""
        run_job("score", self.folder / "job.yaml", *options)
        stored = DeltaTable(self.folder / "out" / "scores").to_pyarrow_table(
            columns=["id", "score"]
        )
        return stored.to_pandas().set_index("id").score

    def score_file(self, rows: pd.DataFrame, suffix: str = "parquet") -> pd.Series:
        return self.score("--input", self._save(rows, f"later.{suffix}"))

    def figures(self, ids: pd.Series, labels: pd.Series, scores: pd.Series) -> Figures:
        scores = scores.loc[ids.astype(str)]
        return {
            "Rows": len(labels),
            "Bad": labels.sum(),
            "ROC AUC": roc_auc_score(labels, scores),
            "Average precision": average_precision_score(labels, scores),
            "Mean score / rate": scores.mean() / labels.mean(),
            "Training, s": round(self.seconds),
        }

    def _save(self, rows: pd.DataFrame, name: str) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / name
        if path.suffix == ".csv":
            rows.to_csv(path, index=False)
        else:
            rows.to_parquet(path, index=False, coerce_timestamps="us", row_group_size=100_000)
        return str(path)


def on_later_rows(folder: Path, rows: pd.DataFrame, is_later: Any, **settings: Any) -> Figures:
    experiment, later = Experiment(folder, settings), rows[is_later]
    id_, label = (settings["columns"][role] for role in ("id", "label"))
    experiment.train(rows[~is_later])
    scores = experiment.score_file(later.drop(columns=label))
    return experiment.figures(later[id_], later[label], scores)


def last_rows(rows: pd.DataFrame) -> Any:
    """Of a table in the order of time."""
    return pd.RangeIndex(len(rows)) >= int(KNOWN_SHARE * len(rows))


def ulb(data: Path, folder: Path) -> Figures:
    rows = pd.read_parquet(data / "ulb_creditcard.parquet").reset_index(names="row")
    columns = {"id": "row", "label": "Class", "amount": "Amount"}
    columns |= {"time": "Time", "time_unit": "second"}
    return on_later_rows(folder, rows, last_rows(rows), columns=columns)


def ieee_cis(data: Path, folder: Path) -> Figures:
    rows = pd.read_parquet(data / "ieee_cis_payments.parquet")
    columns: dict = {"id": "TransactionID", "label": "isFraud", "amount": "TransactionAmt"}
    columns |= {"time": "TransactionDT", "time_unit": "second", "entities": ["card1", "addr1"]}
    return on_later_rows(folder, rows, last_rows(rows), columns=columns)


def sparkov(data: Path, folder: Path) -> Figures:
    """The product joins the customers itself."""
    rows = pd.read_parquet(data / "sparkov_payments.parquet")
    columns: dict = {"id": "payment", "label": "is_fraud", "time": "time", "amount": "amount"}
    columns |= {"entities": ["card", "merchant"]}
    tables = {"customer": {"path": str(data / "sparkov_customers.parquet"), "key": "card"}}
    return on_later_rows(folder, rows, rows.time >= "2020-09-01", columns=columns, tables=tables)


def banksim(data: Path, folder: Path) -> Figures:
    """Every row stays in the input, so history is whole."""
    rows = pd.read_parquet(data / "banksim.parquet").reset_index(names="row")
    judged = train_test_split(rows, test_size=0.3, stratify=rows.fraud, random_state=0)[1]
    columns: dict = {"id": "row", "label": "fraud", "time": "step", "time_unit": "day"}
    columns |= {"amount": "amount", "entities": ["customer", "merchant"]}
    experiment = Experiment(folder, {"columns": columns, "label_delay": "7d"})
    experiment.train(rows.assign(fraud=rows.fraud.drop(judged.index).astype("Int32")))
    return experiment.figures(judged.row, judged.fraud, experiment.score())


def lending_club(data: Path, folder: Path) -> Figures:
    """As text, so that the product parses the loans as they were published."""
    loans = pd.read_csv(data / "lending_club_2007_2011.csv.gz", dtype=str)
    later = loans[loans.issue_d >= "2011-07-01"]
    experiment = Experiment(folder, {"input": {"profile": "lending_club"}})
    experiment.train(loans.drop(later.index), "csv")
    scores = experiment.score_file(later.assign(loan_status=""), "csv")
    defaulted = later.loan_status.str.endswith("Charged Off")
    by_grade = roc_auc_score(defaulted, later.sub_grade.rank())
    return experiment.figures(later.id, defaulted, scores) | {"Sub-grade's ROC AUC": by_grade}


def handbook(data: Path, folder: Path) -> Figures:
    rows = pd.read_parquet(data / "handbook_transactions.parquet")
    weeks = [handbook_week(rows, first, folder / str(first)) for first in HANDBOOK_WEEKS]
    return pd.DataFrame(weeks).mean().to_dict()


def handbook_week(rows: pd.DataFrame, first: int, folder: Path) -> Figures:
    """A week to train on from day `first`, a week for its labels to arrive, and a week to judge."""
    starts = [HANDBOOK_DAY_0 + timedelta(first + 7 * week) for week in range(4)]
    rows = rows[first + 21 > rows.TX_TIME_DAYS]
    day, card = rows.TX_TIME_DAYS, rows.CUSTOMER_ID
    columns: dict = {"id": "TRANSACTION_ID", "time": "TX_DATETIME", "amount": "TX_AMOUNT"}
    given = rows[[*columns.values(), "CUSTOMER_ID", "TERMINAL_ID"]]
    columns |= {"label": "TX_FRAUD", "entities": ["CUSTOMER_ID", "TERMINAL_ID"]}
    split = {"train": {"from": starts[0], "until": starts[1]}, "test": 0}
    experiment = Experiment(folder, {"columns": columns, "label_delay": "7d", "split": split})
    experiment.train(given.assign(TX_FRAUD=rows.TX_FRAUD[day < first + 14].astype("Int32")))
    scores = experiment.score("--from", starts[2], "--until", starts[3])

    compromised = day.where((rows.TX_FRAUD == 1) & (day >= first)).groupby(card).transform("min")
    judged = rows[(day >= first + 14) & ~(compromised + 7 < day)]
    ranked = judged.assign(score=scores.loc[judged.TRANSACTION_ID.astype(str)].to_numpy())
    figures = experiment.figures(judged.TRANSACTION_ID, judged.TX_FRAUD, scores)
    return figures | {f"Card precision at {CARDS_A_DAY}": card_precision(ranked)}


def card_precision(rows: pd.DataFrame) -> float:
    """The mean share of frauds among each day's riskiest cards. A caught card does not return."""
    cards = rows.groupby(["TX_TIME_DAYS", "CUSTOMER_ID"], as_index=False)[["score", "TX_FRAUD"]]
    waiting, hits = cards.max().sort_values("score", ascending=False, kind="stable"), []
    for day in sorted(set(rows.TX_TIME_DAYS)):
        caught = waiting[day == waiting.TX_TIME_DAYS].head(CARDS_A_DAY).query("TX_FRAUD == 1")
        waiting = waiting[~waiting.CUSTOMER_ID.isin(caught.CUSTOMER_ID)]
        hits.append(len(caught))
    return sum(hits) / len(hits) / CARDS_A_DAY


def every_kind(data: Path, folder: Path) -> None:
    config = CONF / f"{folder.name}.yaml"
    paths = (f"input.path={source_of(config, data)}", f"output.path={folder}")
    seconds = run_job("train", config, *(word for path in paths for word in ("--set", path)))
    print(f"\n== {folder.name}, {seconds:.0f} s\n{metrics_table(folder).to_string()}\n", flush=True)


DEFAULT_MODELS: dict[str, Callable[[Path, Path], Figures]] = {
    table.__name__: table for table in (ulb, handbook, banksim, ieee_cis, sparkov, lending_club)
}
RUNS = (*DEFAULT_MODELS, "ulb_every_kind", "lending_club_every_kind")


def main(
    data: Path,
    runs: Annotated[list[str] | None, typer.Argument(help=", ".join(RUNS))] = None,
    output: Path = Path("out/results"),
) -> None:
    if unknown := [name for name in runs or () if name not in RUNS]:
        raise typer.BadParameter(f'There is no run "{unknown[0]}". Known: {", ".join(RUNS)}.')
    for name in runs or DEFAULT_MODELS:
        places = data.resolve(), (output / name).resolve()
        if name in DEFAULT_MODELS:
            figures = DEFAULT_MODELS[name](*places)
            cells = (f"{key} {round(value, 4):,.10g}" for key, value in figures.items())
            print(f"== {name}: {'; '.join(cells)}", flush=True)
        else:
            every_kind(*places)


if __name__ == "__main__":
    typer.run(main)
