"""`fraud-spark demo`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["demo", *sys.argv[1:]]))
