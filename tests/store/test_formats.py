"""What earlier releases stored must still open. Never regenerate a folder under formats/."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml

from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.migrations import FORMAT
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.bundles import load_bundle
from tests.projects import Project

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_stored_models_give_their_stored_scores_and_the_tables_take_new_rows(
    spark, tmp_path, number
):
    project = Project(FORMATS / str(number)).copy(tmp_path)
    tables = yaml.safe_load(project.config.read_text()).get("tables", {})
    project.configure(
        tables={n: t | {"path": str(tmp_path / t["path"])} for n, t in tables.items()}
    )
    champion, challenger = project.versions()
    selection = "--date", "2024-02-09", "--model"
    for table, version in {"scores": champion, "shadow_scores": challenger}.items():
        before = project.table(table).set_index("id").sort_index()
        assert "Scored 0 new" in project.job("score", "--new", *selection, version)
        project.job("score", *selection, version)
        after = project.table(table).set_index("id").sort_index()
        assert set(after.run_id).isdisjoint(before.run_id)
        same = ["score", "alert", "input_hash"]
        pd.testing.assert_frame_equal(after[same], before[same], rtol=1e-6)
    lift_rows = len(project.table("lift"))
    project.job("evaluate", "--date", "2024-02-09")
    assert len(project.table("lift")) == lift_rows


def test_rows_with_missing_values_that_format_1_stored_are_not_taken_for_changed(spark, tmp_path):
    project = Project(FORMATS / "1_missing_values").copy(tmp_path)
    before = project.table("scores").set_index("id").sort_index()
    assert "Scored 0 new" in project.job("score", "--new", "--date", "2024-02-09")
    project.job("score", "--date", "2024-02-09")
    after, same = project.table("scores").set_index("id").sort_index(), ["score", "card", "opened"]
    pd.testing.assert_frame_equal(after[same], before[same], rtol=1e-6)
    assert (after.input_hash != before.input_hash).any()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda text: text[:-100], "damaged: model.json"),
        ("model.json", lambda text: text.replace(":0.", ":1.", 1), "damaged: model.json"),
        ("manifest.json", lambda text: text[:50], "damaged: manifest.json"),
        (
            "manifest.json",
            lambda text: json.dumps({"format": FORMAT + 1}),
            f"has format {FORMAT + 1}",
        ),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused_by_name(spark, tmp_path, file, change, message):
    folder = shutil.copytree(min((FORMATS / "1" / "out" / "models").iterdir()), tmp_path / "bundle")
    (folder / file).write_text(change((folder / file).read_text()))
    with pytest.raises(BadInput, match=f"{folder}.*{message}"):
        load_bundle(StoragePath(spark, str(folder)))


@pytest.mark.parametrize(("folder", "count"), [("scorers", 31), ("scorers_3", 1)])
def test_stored_scorers_of_every_kind_and_step_give_their_stored_scores(folder, count):
    stored = pq.read_table(FORMATS / folder / "rows.parquet").to_batches()[0]
    pipelines = json.loads(lzma.decompress((FORMATS / folder / "scorers.json.xz").read_bytes()))
    assert len(pipelines) == count
    for name, fields in pipelines.items():
        found = PipelineModel.model_validate_json(json.dumps(fields)).load()(stored)
        np.testing.assert_allclose(found, stored[f"score of {name}"], rtol=1e-5, err_msg=name)
