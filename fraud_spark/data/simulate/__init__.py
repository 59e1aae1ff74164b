"""Seeded tables to try the product on, generated on Spark at any size."""
