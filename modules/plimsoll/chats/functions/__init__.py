"""Functions that the model may call in a chat, once the user has approved."""
