"""pyspark's worker daemon for local sessions, without the lines that XGBoost prints in tasks."""

from contextlib import redirect_stdout
from io import StringIO

from pyspark import daemon

if __name__ == "__main__":
    # Loaded before the fork, so that no worker has to load them again.
    import pandas  # noqa: F401
    import pyarrow  # noqa: F401

    run_task = daemon.worker_main

    def run_quietly(*streams: object) -> None:
        with redirect_stdout(StringIO()):
            run_task(*streams)

    daemon.worker_main = run_quietly
    daemon.manager()
