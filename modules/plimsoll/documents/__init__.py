"""Reading files, splitting text, and working through more than a context holds."""
