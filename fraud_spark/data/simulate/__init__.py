"""Seeded tables to try the product on, generated on Spark at any size."""

from fraud_spark.data.simulate.borrowers import loans
from fraud_spark.data.simulate.cards import payments

__all__ = ["loans", "payments"]
