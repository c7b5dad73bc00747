"""Two models that answer one question, side by side."""
