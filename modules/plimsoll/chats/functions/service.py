"""The functions on offer, and the user's say over each call."""

from plimsoll.chats.planning import Planner
from plimsoll.core.folders import Folders
from plimsoll.plugins.extensions import Extensions


class Functions:
    def __init__(self, extensions: Extensions, folders: Folders) -> None:
        self._extensions = extensions
        self._folders = folders

    def planner(self, ordinary: Planner) -> Planner:
        return ordinary
