"""Follows a model in production: its metrics, bands, drift, and the feeds that it reads."""
