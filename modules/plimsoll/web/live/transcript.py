"""The end of the open chat, as changes. While a reply streams, only its last blocks are read and sent."""

import threading
from dataclasses import dataclass, field
from typing import Any

from plimsoll.chats.comparing.columns import column_of
from plimsoll.chats.display import shown_text
from plimsoll.chats.functions.record import Round, divide, rounds_in
from plimsoll.chats.message import Message
from plimsoll.chats.service import Chats
from plimsoll.web.live import call_views, chat_views
from plimsoll.web.live.views import View
from plimsoll.web.markdown import GrowingMarkdown

_FIRST_SCREEN = 6  # messages; the rest of the first page follows once these are on show
_PAGE_OF_MESSAGES = 40


@dataclass
class _Blocks:
    """What the page has of one text."""

    sent: list[str] = field(default_factory=list)
    markdown: GrowingMarkdown = field(default_factory=GrowingMarkdown)
    text: str = ""

    def change_to(self, text: str) -> dict[str, Any]:
        before = self.sent
        if text != self.text:
            self.text, self.sent = text, self.markdown.blocks(text)
        pairs = list(zip(before, self.sent, strict=False))
        kept = next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
        return {"keep": kept, "blocks": self.sent[kept:]}


@dataclass
class _Shown:
    message: Message | None = None
    answer: _Blocks = field(default_factory=_Blocks)
    reasoning: _Blocks = field(default_factory=_Blocks)
    rounds: tuple[Round, ...] = ()

    def change_to(self, message: Message) -> dict[str, Any] | None:
        if message == self.message:
            return None
        self.message = message
        shown = message.content if (text := shown_text(message)) is None else text
        parts = divide(shown, "", rounds_in(message.extras, is_live=message.state == "streaming"))
        change = chat_views.facts(message) | {"versions": message.versions}
        change["text"] = None if message.state == "streaming" else message.content  # for Copy and Edit
        if message.role != "assistant":
            return change | {"text": shown}
        if parts.rounds != self.rounds:
            self.rounds, change["rounds"] = parts.rounds, call_views.rounds(parts.rounds)
        reasoning = self.reasoning.change_to(message.reasoning)
        return change | self.answer.change_to(parts.text) | {"reasoning": reasoning}


@dataclass
class _View:
    chat_id: str | None
    count: int = _FIRST_SCREEN  # at least so many are on the page
    since: int | None = None  # and so is this one, which stays as the chat grows
    read_at: tuple[int, int, int | None] | None = None
    shown: dict[int, _Shown] = field(default_factory=dict)
    suggestion: Message | None = None


class TranscriptFeed:
    interval = 0.1

    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._lock = threading.Lock()  # actions and `poll` run on two threads
        self._view: _View | None = None

    def open(self, chat_id: str | None) -> None:
        self._view = _View(chat_id)

    def show_earlier(self) -> None:
        with self._lock:
            if view := self._view:
                view.count = len(view.shown) + _PAGE_OF_MESSAGES

    def reach(self, message_id: int) -> None:
        with self._lock:
            if view := self._view:
                view.since = min(message_id, view.since or message_id)

    def trim(self) -> None:
        """For when the reader goes to the end: what is far above would only slow the drawing."""
        with self._lock:
            if (view := self._view) and len(view.shown) > 2 * _PAGE_OF_MESSAGES:
                view.count, view.since = _PAGE_OF_MESSAGES, None

    def poll(self) -> dict[str, Any] | None:
        with self._lock:
            view = self._view
            if view is None:
                return None
            revision = self._chats.revision(view.chat_id) if view.chat_id else 0
            outdated = (revision, view.count, view.since) != view.read_at
            news = self._outline(view, revision) if outdated else self._growth(view)
            return news | self._suggestion(view) or None

    def _growth(self, view: _View) -> dict[str, Any]:
        changes = [
            change
            for reply in (self._chats.all_live(view.chat_id) if view.chat_id else ())
            if (shown := view.shown.get(reply.id)) and shown.message
            if (change := shown.change_to(reply.placed_like(shown.message)))
        ]
        return {"changes": changes} if changes else {}

    def _suggestion(self, view: _View) -> dict[str, Any]:
        draft = self._chats.suggestion(view.chat_id) if view.chat_id else None
        if draft is None or draft == view.suggestion:
            return {}
        view.suggestion = draft
        words = {"text": draft.content, "running": draft.state == "streaming", "error": draft.error}
        return {"suggestion": {"chat": view.chat_id, "id": draft.id, "notes": draft.notes, **words}}

    def _with_neighbours(self, chat_id: str, branch: list[Message]) -> tuple[list[Message], dict[int, View]]:
        """With the other model's answers, and the place of each that has one beside it."""
        messages: list[Message] = []
        columns: dict[int, View] = {}
        for chosen in branch:
            row = self._chats.side_by_side(chat_id, chosen) if column_of(chosen) else [chosen]
            messages += row
            if len(row) == 2:
                sides = zip(row, ("first", "second"), strict=True)
                columns |= {each.id: {"side": side, "chosen": each.id == chosen.id} for each, side in sides}
        return messages, columns

    def _outline(self, view: _View, revision: int) -> dict[str, Any]:
        """The order of the messages, with those that are new or have changed."""
        chat_id, opening = view.chat_id, view.read_at is None
        summary = self._chats.summary(chat_id) if chat_id else None
        recent = self._chats.messages(chat_id, view.count, view.since) if chat_id else []
        earlier = bool(recent) and recent[0].parent_id is not None
        view.since = recent[0].id if recent else None
        view.read_at = (revision, view.count if earlier else _PAGE_OF_MESSAGES, view.since)
        view.count = max(view.count, _PAGE_OF_MESSAGES) if earlier else _PAGE_OF_MESSAGES
        on_page, columns = self._with_neighbours(chat_id or "", recent)
        view.shown = {message.id: view.shown.get(message.id) or _Shown() for message in on_page}
        changes = [view.shown[message.id].change_to(message) for message in on_page]
        running = bool(chat_id and self._chats.live(chat_id))
        last = recent[-1] if recent else None
        is_blank = last is not None and not last.content and not rounds_in(last.extras)
        standing = {
            "chat": chat_id,
            "summary": summary and chat_views.summary(summary),
            "temporary": bool(summary and summary.temporary),
            "thinking": self._chats.setup(chat_id).thinking if summary else None,
            "running": running,
            "empty": last is None,
            "lastId": last.id if last else 0,
            "error": last and last.error,
            "unanswered": bool(last and not running and is_blank and last.role == "assistant"),
        }
        return {
            "outline": {
                "opening": opening,
                "order": list(view.shown),
                "columns": columns,
                "earlier": earlier,
                "standing": standing,
            },
            "changes": [change for change in changes if change],
        }
