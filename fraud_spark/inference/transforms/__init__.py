"""What the preprocessing steps have learned, applied to a batch with numpy."""
