"""Fitted models, each from a feature matrix to a margin and its contributions."""
