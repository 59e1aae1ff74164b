"""`fraud-spark lift`, as a script for spark-submit."""

import sys

from fraud_spark.cli import main

sys.exit(main(["lift", *sys.argv[1:]]))
