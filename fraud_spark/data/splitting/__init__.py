"""The test part, and the validation folds."""
