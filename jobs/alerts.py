"""`fraud-spark alerts`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["alerts", *sys.argv[1:]]))
