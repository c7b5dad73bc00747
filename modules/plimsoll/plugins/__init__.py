"""Finding, loading and calling extensions, and the handle that they get."""
