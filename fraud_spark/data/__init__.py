"""From any input to typed, labelled and split rows. `table.py` is the way in."""
