"""Documents that the model continues as they stand, with no template."""
