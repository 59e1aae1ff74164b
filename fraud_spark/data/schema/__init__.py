"""Decides each column's type and role, and which columns may be features."""
