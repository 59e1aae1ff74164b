"""Chooses the alert threshold, and measures the alerts."""
