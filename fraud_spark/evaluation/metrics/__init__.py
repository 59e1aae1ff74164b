"""From scored rows to counts by score, and from those to lift, metrics and intervals."""
