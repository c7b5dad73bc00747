"""Plimsoll: a web UI for local language models. Everything below this package is private."""

__version__ = "0.1.0"
