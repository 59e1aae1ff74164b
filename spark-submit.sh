#!/usr/bin/env bash
# Usage: spark-submit.sh [spark-submit options] [--environment PACKED.tar.gz] JOB ARGS...
# Runs jobs/JOB.py with the Delta jars and settings added. See docs/clusters.md.
set -euo pipefail

root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
python=${FRAUD_SPARK_PYTHON:-$root/.venv/bin/python}
[[ -n ${FRAUD_SPARK_PYTHON:-} || -x $python ]] || python=python3

export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
exec "$python" -m fraud_spark.runtime.submit "$root/jobs" "$@"
