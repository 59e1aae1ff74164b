"""Real processes: each is started in a group of its own, so that a test can kill all of it."""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"


class Process(subprocess.Popen):
    def __init__(self, words, log, **environment):
        self.log = log
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYSPARK_")}
        settings = {
            "_JAVA_OPTIONS": QUICK_JVM,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "FRAUD_SPARK_PYTHON": sys.executable,
        }
        with log.open("w") as output:
            super().__init__(
                [str(word) for word in words],
                cwd=log.parent,
                env=inherited | settings | {k: str(v) for k, v in environment.items()},
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def finish(self, *codes, seconds=300):
        assert self.wait(seconds) in (codes or (0,)), self.log.read_text()[-4000:]
        return self.log.read_text()

    def until(self, happened, seconds=200):
        """Wait, while the process runs, for something to have happened."""
        deadline = time.monotonic() + seconds
        while not (found := happened()):
            assert self.poll() is None, self.log.read_text()[-4000:]
            assert time.monotonic() < deadline, self.log.read_text()[-4000:]
            time.sleep(0.02)
        return found

    def destroy(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*words, **environment):
        started.append(Process(words, tmp_path / f"process-{len(started)}.log", **environment))
        return started[-1]

    yield start
    for process in started:
        process.destroy()


@pytest.fixture
def submit(start):
    return lambda *words, **environment: start(ROOT / "spark-submit.sh", *words, **environment)


@pytest.fixture
def bare_python(tmp_path):
    """The dependencies without this package, whose editable install a .pth line does not follow."""
    venv.create(tmp_path / "bare", symlinks=True)
    packages = next((tmp_path / "bare").glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "bare" / "bin" / "python"
    attempt = subprocess.run([python, "-I", "-c", "import fraud_spark"], capture_output=True)
    assert b"No module named 'fraud_spark'" in attempt.stderr
    return python


@pytest.fixture
def free_port():
    def free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return free_port
