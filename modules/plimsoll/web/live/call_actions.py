"""The user's answers to the model's function calls."""

from plimsoll.app import App


class CallActions:
    _app: App
