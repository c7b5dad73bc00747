"""Importing from textgen, on the page."""

from plimsoll.app import App
from plimsoll.web.live.feeds import Feeds


class ImportActions:
    _app: App
    _feeds: Feeds
