"""Documents in a chat: attaching them, choosing how they are read, and keeping what was read."""
