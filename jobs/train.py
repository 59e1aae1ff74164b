"""`fraud-spark train`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["train", *sys.argv[1:]]))
