"""Trains for each past period on what was known when it began, and scores it."""
