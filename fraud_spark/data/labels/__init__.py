"""What a label's values mean, and when each label is known."""
