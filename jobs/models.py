"""`fraud-spark models`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["models", *sys.argv[1:]]))
