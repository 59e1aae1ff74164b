"""Kinds that need no labels."""
