"""pyspark's worker daemon for local sessions, without the lines that XGBoost prints in tasks."""

import gc
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO

from pyspark import daemon

if __name__ == "__main__":
    # Loaded before the fork, so that no worker has to load them again.
    for module in ("pyspark.sql", "pandas", "xgboost", "fraud_spark.models.reasons"):
        import_module(module)
    gc.freeze()  # Or the collection that follows each task would walk through all of it.

    run_task = daemon.worker_main

    def run_quietly(*streams: object) -> None:
        with redirect_stdout(StringIO()):
            run_task(*streams)

    daemon.worker_main = run_quietly
    daemon.manager()
