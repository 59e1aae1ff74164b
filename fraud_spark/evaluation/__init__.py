"""Measures scores: metrics, comparisons, thresholds, monitoring and the leakage audit."""
