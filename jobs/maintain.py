"""`fraud-spark maintain`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["maintain", *sys.argv[1:]]))
