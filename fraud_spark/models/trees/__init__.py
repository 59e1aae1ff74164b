"""Grows trees with XGBoost on the executors, and converts other libraries' trees to its format."""
