"""A model that reads side tables, through the commands."""

import numpy as np
import pandas as pd
import pytest

from fraud_spark.config.loading import load_config
from fraud_spark.data.table import read_table
from tests.projects import SETTINGS, Project, made_payments, on, scores

DAY, CHANGE = "2024-02-05", pd.Timestamp("2024-02-05 12:00", tz="UTC")


def customers():
    """The risky cards are those under 20, which only this table tells the model."""
    cards = np.arange(200)
    since = pd.Timestamp("2023-01-01", tz="UTC")
    return pd.DataFrame({"card": cards, "since": since, "limit": np.where(cards < 20, 100, 900)})


def configure(project, **tables):
    tables = {"customer": customers()} | tables
    return project.configure(
        tables={
            name: {
                "path": str(project.save(rows, f"{name}.parquet")),
                "key": "card",
                "time": "since",
            }
            for name, rows in tables.items()
        },
        columns=SETTINGS["columns"] | {"exclude": ["card"]},
    )


@pytest.fixture(scope="module")
def first_run(spark, tmp_path_factory):
    project = configure(Project(tmp_path_factory.mktemp("side")))
    project.save(made_payments())
    return project, project.job("run", "--date", DAY)


@pytest.fixture
def scored(first_run, tmp_path):
    return first_run[0].copy(tmp_path)


def test_the_match_rate_is_reported(first_run):
    assert '6,000 of 6,000 rows (100.0%) have a match in the table "customer"' in first_run[1]


def test_a_side_column_gives_reasons(first_run):
    assert "customer__limit is 100" in set(scores(first_run[0]).reasons.explode())


def test_a_new_version_has_the_rows_after_it_scored_again(scored, payments):
    before = scores(scored)
    lowered = customers()[100:].assign(since=CHANGE, limit=100)
    configure(scored, customer=pd.concat([customers(), lowered]))
    scored.job("score", "--new", "--date", DAY)
    after, rows = scores(scored), on(payments, DAY)
    expected = rows.id[(rows.card >= 100) & (rows["at"] >= CHANGE)].tolist()
    assert after.index[after.run_id != before.run_id].tolist() == expected
    assert (after.score > before.score)[expected].all()


def test_a_table_that_has_landed_in_part_stops_scoring(scored):
    output = configure(scored, customer=customers()[:100]).job("score", "--date", DAY, expect=3)
    assert f"rows of {DAY}" in output
    assert "against 100.0% in training" in output


def test_clean_holds_the_side_columns_and_is_joined_afresh(spark, project, payments):
    project.save(payments[:100].assign(customer_limit=1))
    configure(project).job("ingest")
    assert set(project.table("clean").customer__limit) == {100, 900}
    configure(project, customer=customers().assign(limit=5))
    table = read_table(spark, load_config(str(project.config)), origin=str(project.out / "clean"))
    assert table.schema.numbers == ["risk", "amount", "customer_limit", "customer__limit"]
    assert table.rows.select("customer_limit", "customer__limit").distinct().collect() == [(1, 5)]
