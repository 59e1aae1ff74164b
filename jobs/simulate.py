"""`fraud-spark simulate`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["simulate", *sys.argv[1:]]))
