"""A small project on disk, and the command line run against it in the shared session."""

import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from hashlib import sha256
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from deltalake import DeltaTable

from fraud_spark.cli import main

DAYS = 40
SETTINGS = {
    "name": "cards",
    "columns": {"id": "id", "label": "fraud", "time": "at", "amount": "amount"},
    "split": {"train": {"until": "2024-02-01"}, "test": 0},
    "refit": False,
    "models": {"linear": {"kind": "logistic_regression", "params": {"max_iter": 8}}},
}


def made_payments(size=6000, seed=0):
    """From 2024-01-01, with enough fraud that one validation fold will do."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"id": np.arange(size), "risk": random.normal(size=size)})
    seconds = np.sort(random.integers(DAYS * 86_400, size=size))
    rows["at"] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(seconds, "s")
    rows["amount"] = random.lognormal(3, 1, size).round(2)
    rows["card"] = random.integers(200, size=size)
    rows["channel"] = random.choice(["web", "=shop"], size)
    odds = 1.5 * rows.risk + 2 * (rows.channel == "=shop") + 2 * (rows.card < 20) - 2.4
    rows["fraud"] = (random.logistic(size=size) < odds).astype("Int32")
    return rows


@dataclass
class Project:
    folder: Path

    @property
    def config(self):
        return self.folder / "job.yaml"

    @property
    def out(self):
        return self.folder / "out"

    def configure(self, **settings):
        paths = {
            "input": {"path": str(self.folder / "rows.parquet")},
            "output": {"path": str(self.out)},
        }
        earlier = yaml.safe_load(self.config.read_text()) if self.config.exists() else SETTINGS
        self.config.write_text(yaml.safe_dump(earlier | paths | settings))
        return self

    def save(self, rows, name="rows.parquet"):
        rows.to_parquet(self.folder / name, index=False, coerce_timestamps="us")
        return self.folder / name

    def command(self, *words, expect=0):
        out, err = StringIO(), StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = main([str(word) for word in words])
        self.stdout = out.getvalue()
        assert code == expect, self.stdout + err.getvalue()
        return self.stdout + err.getvalue()

    def job(self, name, *options, expect=0):
        return self.command(name, self.config, *options, expect=expect)

    def table(self, name):
        """Through another engine than the one that wrote it."""
        return DeltaTable(self.out / name).to_pyarrow_table().to_pandas()

    def versions(self):
        return sorted(path.parent.name for path in self.out.glob("models/*/manifest.json"))

    def cloned(self, version, name):
        """The same model as another version, which spares a test the training."""
        folder = shutil.copytree(self.out / "models" / version, self.out / "models" / name)
        model = (folder / "model.json").read_text().replace(version, name)
        manifest = json.loads((folder / "manifest.json").read_text())
        manifest |= {"version": name, "sha256": sha256(model.encode()).hexdigest()}
        (folder / "model.json").write_text(model)
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return name

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Project(folder).configure()


@pytest.fixture
def payments():
    return made_payments()


@pytest.fixture
def project(spark, tmp_path, payments):
    made = Project(tmp_path).configure()
    made.save(payments)
    return made


def _trained(factory, **settings):
    made = Project(factory.mktemp("trained")).configure(**settings)
    made.save(made_payments())
    made.job("train")
    return made


@pytest.fixture(scope="session")
def _plain(spark, tmp_path_factory):
    return _trained(tmp_path_factory)


@pytest.fixture(scope="session")
def _with_history(spark, tmp_path_factory):
    return _trained(
        tmp_path_factory,
        columns=SETTINGS["columns"] | {"entities": ["card"]},
        label_delay="2d",
        history={"windows": ["1d", "7d"]},
        timezone="America/New_York",
        models={"trees": {"kind": "xgboost", "params": {"n_estimators": 30, "learning_rate": 0.3}}},
    )


@pytest.fixture
def trained(_plain, tmp_path):
    """With a champion trained on January. February is unseen."""
    return _plain.copy(tmp_path)


@pytest.fixture(scope="module")
def copy_trained(_plain, tmp_path_factory):
    """Makes a `trained` project for the tests of a module to share."""
    return lambda: _plain.copy(tmp_path_factory.mktemp("shared"))


@pytest.fixture
def trained_with_history(_with_history, tmp_path):
    return _with_history.copy(tmp_path)


def on(rows, day):
    return rows[rows["at"].dt.strftime("%F") == day]


def scores(project, table="scores"):
    return project.table(table).astype({"id": int}).set_index("id").sort_index()
