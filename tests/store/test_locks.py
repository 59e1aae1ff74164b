import os
import time

import pytest

from fraud_spark.errors import FraudSparkError
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.store import locks


@pytest.fixture
def folder(spark, tmp_path):
    return StoragePath(spark, str(tmp_path))


def test_writers_take_turns(folder):
    total = [0]

    def add_one():
        with locks.locked(folder):
            before = total[0]
            time.sleep(0.05)
            total[0] = before + 1

    run_parallel([add_one] * 8)
    assert (total, folder.names()) == ([8], [])


def test_the_lock_of_a_killed_job_expires(folder, tmp_path):
    (tmp_path / "killed").write_text("held")
    os.utime(tmp_path / "killed", (time.time() - locks.LEASE_SECONDS - 1,) * 2)
    with locks.locked(folder):
        assert "killed" not in folder.names()


def test_a_holder_that_stalled_past_its_lease_does_not_write(folder, monkeypatch):
    with locks.locked(folder):
        monkeypatch.setattr(locks, "LEASE_SECONDS", 0)
        with pytest.raises(FraudSparkError, match="lost its lock"), locks.locked(folder):
            pytest.fail("it wrote")
