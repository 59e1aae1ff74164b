"""The config's `tables`: reads them, and joins them to the input as of each row's time."""
