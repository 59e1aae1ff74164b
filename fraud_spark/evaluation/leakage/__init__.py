"""Finds columns that give the label away, by their values and never by their names."""
