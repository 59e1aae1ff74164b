"""`fraud-spark init`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["init", *sys.argv[1:]]))
