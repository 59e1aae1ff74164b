"""Kinds that learn from labels."""
