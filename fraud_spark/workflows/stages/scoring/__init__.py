"""Selects rows, adds their history, checks them, and writes their scores."""
