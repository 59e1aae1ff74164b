"""`fraud-spark features`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["features", *sys.argv[1:]]))
