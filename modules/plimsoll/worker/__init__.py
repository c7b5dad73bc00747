"""The process that holds a model. All that is the same on every loader is written once, here."""
