"""From stored values to numbers, times, levels and derived columns."""
