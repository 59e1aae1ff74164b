"""Builds the training table, fits and audits the models, and decides on promotion."""
