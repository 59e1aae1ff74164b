"""`fraud-spark monitor`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["monitor", *sys.argv[1:]]))
