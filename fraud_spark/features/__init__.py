"""Builds model inputs: entity history, and the preprocessing steps that are fitted on Spark."""
