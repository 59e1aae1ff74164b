"""Finds columns that give the label away, by their values and never by their names."""

from fraud_spark.evaluation.leaks.duplicates import shared_rows
from fraud_spark.evaluation.leaks.inspection import audit
from fraud_spark.evaluation.leaks.verdict import Audit, gives_away

__all__ = ["Audit", "audit", "gives_away", "shared_rows"]
