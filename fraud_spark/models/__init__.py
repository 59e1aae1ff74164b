"""Fits, tunes, calibrates and compares models on Spark."""
