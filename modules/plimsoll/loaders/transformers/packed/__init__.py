"""The fast way to run a model: all sequences' tokens in one row, with our own cache and attention."""
