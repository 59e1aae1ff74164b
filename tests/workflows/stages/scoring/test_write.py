"""No stored score is lost, doubled or left stale."""

import json
import os
import time
from datetime import date

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark.errors import StreamingQueryException

from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.clock import to_micros
from fraud_spark.runtime.session import job_settings
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.store.column_types import match_stored_types
from fraud_spark.store.registry import ChampionChanged
from fraud_spark.workflows.job import Job, read_config
from fraud_spark.workflows.stages.scoring.follow import Follower
from fraud_spark.workflows.stages.scoring.selected_rows import SelectedRows
from fraud_spark.workflows.stages.scoring.write import PinnedModel
from fraud_spark.workflows.stages.selection import Selection
from tests.projects import SETTINGS, on, scores

DAY = "--date", "2024-02-02"


@pytest.fixture
def night(payments):
    return on(payments, "2024-02-02")


def job_of(project):
    return Job.of("score", read_config(str(project.config), []), Terminal(quiet=True))


def counts(project, *options):
    project.job("score", *options, "--json")
    return json.loads(project.stdout)["counts"]


@pytest.mark.parametrize("options", [(), ("--new",)])
def test_two_exports_at_one_path_are_both_kept(trained, night, options):
    for export in (night[90:], night[:90], night[:90]):  # The last is a retry.
        trained.save(export)
        trained.job("score", *options)
    assert scores(trained).index.tolist() == night.id.tolist()


def test_a_small_file_with_no_time_joins_the_scores_of_its_day(project, payments):
    project.configure(columns={"id": "id", "label": "fraud", "exclude": ["at"]}, split={"test": 0})
    project.job("train")
    for export in (payments[:1500], payments[1500:1540]):
        project.save(export)
        project.job("score", *DAY)
    assert scores(project).index.tolist() == list(range(1540))


def test_ids_that_start_again_each_day_stop_the_job(trained, night):
    trained.save(night)
    trained.job("score")
    trained.save(night.assign(at=night["at"] + pd.Timedelta(days=1)))
    assert "as if ids were used again" in trained.job("score", expect=3)
    assert set(scores(trained).score_date) == {date(2024, 2, 2)}


def test_a_renamed_config_cannot_store_the_same_rows_again(trained, night):
    trained.job("score", *DAY)
    assert '--source "cards"' in trained.job("score", *DAY, "--set", "name=new", expect=3)
    trained.job("score", *DAY, "--set", "name=new", "--replace")
    assert scores(trained).source.tolist() == ["new"] * len(night)
    assert scores(trained, "shadow_scores").source.tolist() == ["cards"] * len(night)


def test_another_source_may_use_the_same_ids_for_other_rows(trained, night):
    trained.job("score", *DAY)
    other = trained.save(night.assign(risk=-night.risk), "other.parquet")
    trained.job("score", "--input", other)
    assert scores(trained).source.value_counts().tolist() == [len(night)] * 2


@pytest.mark.parametrize("zone", ["America/Vancouver", "Asia/Almaty", "America/Asuncion"])
def test_a_day_begins_where_spark_says(spark, zone):
    """These zones changed their rules lately, so Python's and Java's may differ."""
    with job_settings(spark, zone):
        expected = spark.sql("SELECT unix_micros(timestamp(DATE'2027-01-01'))").first()[0]
    assert to_micros(date(2027, 1, 1), zone) == expected


def test_a_file_that_shrinks_after_it_was_counted_commits_nothing(trained, night, monkeypatch):
    file = trained.folder / "rows.csv"
    night.to_csv(file, index=False)
    read = SelectedRows.read

    def read_then_replace(*arguments, **options):
        batch = read(*arguments, **options)
        night[:50].to_csv(file, index=False)
        return batch

    monkeypatch.setattr(SelectedRows, "read", read_then_replace)
    output = trained.job("score", "--input", file, expect=3)
    assert f"had {len(night)} rows, and then 50" in output
    assert not (trained.out / "scores").exists()


def test_a_retried_run_leaves_scores_in_force(project, payments, night):
    project.save(payments[payments["at"] < "2024-02-02"])
    project.job("run", *DAY, expect=3)
    project.save(payments)
    project.job("run", *DAY)
    assert scores(project).model_version.tolist() == project.versions()[:1] * len(night)


def test_a_rollback_that_names_its_version_is_safe_to_retry(trained):
    registry, (first,) = job_of(trained).warehouse.registry, trained.versions()
    second, third = trained.cloned(first, "v2"), trained.cloned(first, "v3")
    registry.promote(second, "test", replaces=first)
    registry.promote(third, "test", replaces=second)
    trained.job("models", "--rollback", third)
    assert "already been rolled back" in trained.job("models", "--rollback", third)
    assert registry.champion() == second


def test_of_two_promotions_at_once_one_wins_and_the_other_is_told(trained):
    registry, (first,) = job_of(trained).warehouse.registry, trained.versions()

    def promoting(version):
        try:
            return registry.promote(version, "test", replaces=first) or version
        except ChampionChanged:
            return None

    rivals = [trained.cloned(first, name) for name in ("v2", "v3")]
    won = run_parallel([lambda name=name: promoting(name) for name in rivals])
    assert [*filter(None, won)] == [registry.champion()]
    assert len(registry.promotions()) == 2


def test_new_sees_a_value_move_into_an_empty_neighbour(trained, night):
    night = night.assign(card=night.card.astype(float))
    first = night.index[:3]
    for values in ([3.0, np.nan], [np.nan, 3.0]):
        night.loc[first, ["card", "risk"]] = values
        trained.save(night)
        found = counts(trained, "--new")
    assert found["scored"] == 3


def test_new_scores_again_the_rows_whose_history_a_late_row_changes(trained_with_history, payments):
    project, since = trained_with_history, ("--from", "2024-02-01")
    late = on(payments, "2024-02-03")[::10]
    project.save(payments.drop(late.index))
    project.job("score", "--new", *since)
    project.save(payments)
    rescored = counts(project, "--new", *since)["scored"]
    found = scores(project)
    project.job("score", *since)
    pd.testing.assert_series_equal(found.score, scores(project).score, check_exact=True)
    assert len(late) < rescored < len(found) / 5


def test_follow_passes_a_new_column_scores_what_arrives_and_withdraws_what_is_deleted(
    trained, night
):
    source, parts = trained.folder / "delta", [night[:100], night[100:120], night[120:]]
    write_deltalake(source, parts[0])
    trained.configure(input={"path": str(source)})
    job = job_of(trained)
    follower = Follower(job, Selection(), PinnedModel.of(job, None))
    query = follower.start()
    try:
        query.processAllAvailable()
        write_deltalake(source, parts[1].assign(added=1), mode="append", schema_mode="merge")
        with pytest.raises(StreamingQueryException):
            query.processAllAvailable()
        query = follower.watch(query)
        query.processAllAvailable()
        write_deltalake(source, parts[2].assign(added=1), mode="append")
        query.processAllAvailable()
        assert scores(trained).index.tolist() == night.id.tolist()
        # A whole file goes, so the stream has no row to show for it.
        DeltaTable(source).delete(f"id >= {parts[2].id.min()}")
        query.processAllAvailable()
    finally:
        query.stop()
    assert scores(trained).index.tolist() == night.id[:120].tolist()
    assert scores(trained, "shadow_scores").index.tolist() == parts[2].id.tolist()


def test_a_kept_column_takes_the_wider_of_two_number_types(trained, night):
    trained.configure(keep=["code"])
    for export in (night[:90].assign(code=42), night[90:].assign(code=0.5)):
        trained.save(export)
        trained.job("score")
    assert scores(trained).code.tolist() == [42] * 90 + [0.5] * (len(night) - 90)


def test_a_kept_column_that_turns_to_letters_is_named(trained, night):
    trained.configure(keep=["code"])
    trained.save(night.assign(code=42))
    trained.job("score")
    trained.save(night.assign(code="AB"))
    assert 'kept column "code"' in trained.job("score", expect=2)
    assert set(scores(trained).code) == {42}


@pytest.mark.parametrize(
    ("stored", "new"),
    [("42D", "'42'"), ("42D", "42L"), ("TIMESTAMP'2024-01-02'", "DATE'2024-01-02'"), ("true", "1")],
)
def test_kept_columns_fit_the_types_that_format_1_gave_them(spark, project, stored, new):
    table = job_of(project).warehouse.table("clean")
    table.append(spark.sql(f"SELECT {stored} AS kept"))
    assert (
        match_stored_types(spark.sql(f"SELECT {new} AS kept"), table).collect()
        == table.read().collect()
    )


def aged(table, days):
    """As if the files were a year old, and the last commit had replaced its own `days` ago."""
    for file in table.glob("*/*.parquet"):
        os.utime(file, (time.time() - 365 * 86_400,) * 2)
    commit = max(table.glob("_delta_log/*.json"))
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    for action in actions:
        action.get("remove", {}).update(deletionTimestamp=int(time.time() - days * 86_400) * 1000)
    commit.write_text("\n".join(map(json.dumps, actions)))
    commit.with_suffix(".crc").unlink()
    for checksum in table.glob("_delta_log/.*.crc"):
        checksum.unlink()


@pytest.mark.parametrize(("days", "kept"), [(10, True), (40, False)])
def test_maintain_keeps_the_files_of_the_last_thirty_days(spark, trained, days, kept):
    trained.job("score", *DAY)
    (replaced,) = trained.out.glob("scores/*/*.parquet")
    trained.job("score", *DAY)
    aged(trained.out / "scores", days)
    spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    job_of(trained).warehouse.table("scores").vacuum(30)
    assert replaced.exists() == kept


def test_a_longer_retention_waits_until_it_has_been_in_force(trained):
    table = job_of(trained).warehouse.table("runs")
    assert (table.vacuum(90) - date.today()).days in (60, 61, 62)
    assert table.vacuum(30) is None


def test_made_ids_from_other_columns_do_not_double_the_scores(project, night):
    project.configure(columns=SETTINGS["columns"] | {"id": None}, promote="by_command")
    project.job("train")
    project.job("train", "--set", "columns.exclude=[id]")
    project.save(night)
    project.job("score")
    project.job("models", "--promote", project.versions()[1])
    assert "--replace" in project.job("score", expect=2)
    project.job("score", "--replace")
    assert len(project.table("scores")) == len(night)
