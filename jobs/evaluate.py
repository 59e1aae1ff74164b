"""`fraud-spark evaluate`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
