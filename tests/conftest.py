import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from fraud_spark.runtime.session import get_session, job_settings

pytest_plugins = ["tests.projects"]
# The tests plan thousands of small queries, so here it is the planner that must be compiled.
USUAL_OPTIMISER = (
    "-XX:Tier4InvocationThreshold=15000 -XX:Tier4MinInvocationThreshold=2000 "
    "-XX:Tier4CompileThreshold=40000 -XX:Tier4BackEdgeThreshold=100000"
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def program():
    """Finds a program that pip cannot install. CI installs them all, so there it must be found."""

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
        return found

    return find


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for all tests, in ANSI mode, on a machine whose zone is far from UTC."""
    running = get_session(
        {
            "spark.master": "local[2]",
            "spark.driver.memory": "3g",
            "spark.driver.extraJavaOptions": f"-Duser.timezone=Pacific/Auckland {USUAL_OPTIMISER}",
            "spark.sql.ansi.enabled": "true",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        },
        synapseml=True,
    )
    with job_settings(running, "UTC"):
        yield running
