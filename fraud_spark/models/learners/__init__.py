"""The kinds of model. Each has a module that is named as in the config."""
