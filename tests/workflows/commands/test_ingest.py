import pandas as pd
import pytest

from fraud_spark.config.loading import load_config
from fraud_spark.data.table import read_table
from tests.projects import SETTINGS, Project, made_payments


@pytest.mark.parametrize("key", ["id", "payment"])
def test_a_config_reads_its_own_clean_table_as_it_does_the_input(spark, project, payments, key):
    project.save(payments.rename(columns={"id": key}))
    columns = {"id": key, "positive": "0", "derived": {"twice": "2 * amount"}}
    project.configure(columns=SETTINGS["columns"] | columns).job("ingest")
    config, clean = load_config(str(project.config)), str(project.out / "clean")
    raw, again = (read_table(spark, config, origin=origin) for origin in (None, clean))
    assert again.schema.numbers == raw.schema.numbers == ["risk", "amount", "card", "twice"]
    expected = pd.DataFrame({"_label": 1 - payments.fraud, "twice": 2 * payments.amount})
    # A model of either table reads the other too.
    for table in (
        again,
        read_table(spark, config, origin=clean, schema=raw.schema),
        read_table(spark, config, schema=again.schema),
    ):
        found = table.rows.orderBy(table.rows._id.cast("int")).select(*expected).toPandas()
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


@pytest.fixture(scope="module")
def ingested(spark, tmp_path_factory):
    """A CSV file with five bad amounts and an empty line, and what ingesting it printed."""
    project = Project(tmp_path_factory.mktemp("ingested"))
    rows, file = made_payments()[:1000].astype({"amount": object}), project.folder / "rows.csv"
    rows.loc[:4, "amount"] = "unknown!"
    file.write_text(rows.to_csv(index=False) + ",,,,,,\n")
    return project, project.configure(input={"path": str(file), "where": "id < 990"}).job("ingest")


def test_every_row_is_accounted_for(ingested, payments):
    project, output = ingested
    assert "985 usable, 5 rejected, 10 filtered, 1 skipped" in output
    assert project.table("clean").amount.sum() == pytest.approx(payments.amount[5:990].sum())


def test_too_many_rejects_are_stored_and_leave_the_clean_table(ingested):
    project, _ = ingested
    earlier = set(project.table("rejects").run_id)
    assert "over the limit" in project.job("ingest", "--set", "input.where=id < 100", expect=3)
    assert sorted(project.table("rejects").id) == [*"01234"]
    assert earlier.isdisjoint(project.table("rejects").run_id)
    assert len(project.table("clean")) == 985
