import pytest
from hypothesis import HealthCheck, settings

from fraud_spark import session

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for all tests, in ANSI mode, on a machine whose zone is far from UTC."""
    running = session.start(
        {
            "spark.master": "local[2]",
            "spark.driver.memory": "3g",
            # Tests are short, so the optimising compiler costs more than it gives back.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
            " -Duser.timezone=Pacific/Auckland",
            "spark.sql.ansi.enabled": "true",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
    )
    with session.job_settings(running, "UTC"):
        yield running
