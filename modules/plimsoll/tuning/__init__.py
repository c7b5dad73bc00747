"""Finding the fastest load options for a model on this computer, and measuring perplexity."""
