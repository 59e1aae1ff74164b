"""`fraud-spark score`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["score", *sys.argv[1:]]))
