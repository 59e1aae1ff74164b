"""`fraud-spark backtest`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["backtest", *sys.argv[1:]]))
