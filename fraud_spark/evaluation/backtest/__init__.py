"""The periods of a backtest, their metrics, and what a model loses with age."""
