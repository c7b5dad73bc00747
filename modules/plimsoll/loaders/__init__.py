"""The loaders. The app imports only their light halves; the heavy halves run in child processes."""
