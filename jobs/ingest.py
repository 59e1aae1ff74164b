"""`fraud-spark ingest`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["ingest", *sys.argv[1:]]))
