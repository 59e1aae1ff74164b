"""Point-in-time features from the past of each card, merchant or other entity."""
