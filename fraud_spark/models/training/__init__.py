"""From a config's models to a leaderboard: preprocess, fit by fold, calibrate and rank."""
