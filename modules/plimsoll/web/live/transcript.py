"""The open chat, as changes. While a reply streams, only its last blocks are read and sent."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plimsoll.chats.message import Message
from plimsoll.chats.service import Chats
from plimsoll.web.live import views
from plimsoll.web.markdown import GrowingMarkdown

_PAGE_OF_MESSAGES = 40


@dataclass
class _Shown:
    """What the page has of one message."""

    message: Message | None = None
    blocks: list[str] = field(default_factory=list)
    markdown: GrowingMarkdown = field(default_factory=GrowingMarkdown)

    def change_to(self, message: Message) -> dict[str, Any] | None:
        if message == self.message:
            return None
        self.message = message
        change = {"id": message.id, "role": message.role, "state": message.state}
        if message.role != "assistant":
            return change | {"text": message.content}
        before, self.blocks = self.blocks, self.markdown.blocks(message.content)
        pairs = list(zip(before, self.blocks, strict=False))
        kept = next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
        return change | {
            "keep": kept,
            "blocks": self.blocks[kept:],
            "text": None if message.state == "streaming" else message.content,  # for Copy
            "model": message.model,
            **views.outcome(message),
        }


class _Version(NamedTuple):
    revision: int
    pages: int


@dataclass
class _View:
    chat_id: str | None
    pages: int = 1
    read_at: _Version | None = None
    first_id: int | None = None  # the oldest message on the page, which stays as the chat grows
    shown: dict[int, _Shown] = field(default_factory=dict)


class TranscriptFeed:
    interval = 0.1

    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._view: _View | None = None  # replaced whole, since `open` and `poll` run on two threads

    def open(self, chat_id: str | None) -> None:
        self._view = _View(chat_id)

    def show_earlier(self) -> None:
        if view := self._view:
            view.pages += 1

    def poll(self) -> dict[str, Any] | None:
        view = self._view
        if view is None:
            return None
        now = _Version(self._chats.revision(view.chat_id) if view.chat_id else 0, view.pages)
        if now != view.read_at:
            return self._outline(view, now)
        reply = self._chats.live(view.chat_id) if view.chat_id else None
        change = view.shown[reply.id].change_to(reply) if reply and reply.id in view.shown else None
        return {"changes": [change]} if change else None

    def _outline(self, view: _View, now: _Version) -> dict[str, Any]:
        """The order of the messages, with those that are new or have changed."""
        branch = self._chats.messages(view.chat_id) if view.chat_id else []
        opening = view.read_at is None
        ids = [message.id for message in branch]
        if view.read_at and view.first_id in ids:
            start = ids.index(view.first_id) - (now.pages - view.read_at.pages) * _PAGE_OF_MESSAGES
        else:
            start = len(ids) - _PAGE_OF_MESSAGES
        start = max(0, start)
        recent = branch[start:]
        view.read_at = now
        view.first_id = recent[0].id if recent else None
        view.shown = {message.id: view.shown.get(message.id) or _Shown() for message in recent}
        changes = [view.shown[message.id].change_to(message) for message in recent]
        return {
            "outline": {
                "chat": view.chat_id,
                "opening": opening,
                "order": list(view.shown),
                "earlier": start,
                "last": _standing(branch[-1]) if branch else {"running": False},
            },
            "changes": [change for change in changes if change],
        }


def _standing(reply: Message) -> dict[str, Any]:
    running = reply.state == "streaming"
    return {"running": running, "error": reply.error, "unanswered": not running and not reply.content}
