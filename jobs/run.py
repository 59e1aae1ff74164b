"""`fraud-spark run`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["run", *sys.argv[1:]]))
