"""Batch fraud and loan-default scoring on Apache Spark."""
