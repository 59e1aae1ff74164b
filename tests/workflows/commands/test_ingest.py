import pandas as pd
import pytest

from fraud_spark.config.loading import load_config
from fraud_spark.data.table import read_table
from tests.projects import SETTINGS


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
