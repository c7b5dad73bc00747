"""The branches that were last read whole, so that a long chat is not read again for each prompt."""

from plimsoll.chats.message import Message
from plimsoll.chats.tree import Tree

_MOST_CHATS = 8


class Branches:
    """The caller holds the chats' lock. A message that has been answered changes only by the user's hand."""

    def __init__(self) -> None:
        self._answered: dict[str, list[Message]] = {}  # by chat, the least recently used first

    def read(self, chat: Tree, end: int | None) -> list[Message]:
        """As `Tree.path`, except that `versions` may be out of date."""
        known = self._answered.pop(chat.chat_id, [])
        newer = chat.path(end, 1, since=known[-1].id) if known else []
        branch = known[:-1] + newer if newer and newer[0].id == known[-1].id else chat.path(end)
        self._answered[chat.chat_id] = branch[:-1]
        if len(self._answered) > _MOST_CHATS:
            self.forget(next(iter(self._answered)))
        return branch

    def forget(self, chat_id: str) -> None:
        self._answered.pop(chat_id, None)
