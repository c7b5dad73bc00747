"""Chat templates, and fitting a chat to the context."""
