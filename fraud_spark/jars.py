"""`python -m fraud_spark.jars [synapseml]` fetches the jars, for a machine with no network."""

import sys

from fraud_spark.errors import FraudSparkError
from fraud_spark.runtime.jars import java, needed

if __name__ == "__main__":
    try:
        java()
        print(",".join(map(str, needed(synapseml="synapseml" in sys.argv[1:]))))
    except FraudSparkError as error:
        raise SystemExit(str(error)) from None
