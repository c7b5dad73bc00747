"""Chats and messages in the words and shapes that the page shows. All of it is plain text."""

from dataclasses import asdict

from plimsoll.chats.comparing.columns import column_of
from plimsoll.chats.functions.record import divide, rounds_in, without_calls
from plimsoll.chats.message import ChatSummary, Message
from plimsoll.chats.pictures.stored import pictures_of
from plimsoll.chats.search import Hit
from plimsoll.chats.service import Chats
from plimsoll.core.events import Usage
from plimsoll.web.live import views
from plimsoll.web.live.views import View

_PAGE_OF_CHATS = 40
_WHY_IT_ENDED = {
    "end": "The model finished",
    "stop_string": "It met a stop string",
    "length": "It reached the length limit",
    "context_full": "The context was full",
    "cancelled": "You stopped it",
}


class ChatListFeed:
    interval = 0.5

    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._limit = _PAGE_OF_CHATS
        self._read_at: object = None
        self._sent: View | None = None

    def show_more(self) -> None:
        self._limit += 2 * _PAGE_OF_CHATS

    def poll(self) -> View | None:
        limit, busy = self._limit, self._chats.busy_chats()
        now = (self._chats.list_revision, limit, busy)
        if now == self._read_at:
            return None
        chats = self._chats.list(limit + 1)
        more = sum(not chat.temporary for chat in chats) > limit
        rows = [summary(chat) | {"busy": chat.id in busy} for chat in (chats[:-1] if more else chats)]
        before, self._sent, self._read_at = self._sent, {"chats": rows, "more": more}, now
        return None if self._sent == before else self._sent


def summary(chat: ChatSummary) -> View:
    return {
        "id": chat.id,
        "title": chat.title or "New chat",
        "updatedAt": chat.updated_at,
        "pinned": chat.pinned,
        "temporary": chat.temporary,
    }


def hit(found: Hit) -> View:
    return summary(found.chat) | {"message": found.message_id, "excerpt": found.excerpt}


def facts(message: Message) -> View:
    """All but its text and its calls."""
    view: View = {
        "id": message.id,
        "role": message.role,
        "state": message.state,
        "pinned": message.pinned,
        "edited": message.edited,
        "extras": without_calls(message.extras),
    }
    if pictures := pictures_of(message):
        view["pictures"] = list(map(asdict, pictures))
    if column := column_of(message):
        speed = message.usage and message.usage.reply_speed
        view["column"] = {
            "model": message.model,
            "host": column.host,
            "speed": speed and views.format_speed(speed),
        }
    if message.role != "assistant":
        return view
    outcome, usage = views.outcome(message), message.usage
    if usage and usage.prompt_tokens:
        outcome["figures"].append(f"{usage.cached_tokens * 100 // usage.prompt_tokens}% reused")
    parts = divide(message.content, "", rounds_in(message.extras))
    by_hand = message.edited and not (message.finish_reason or message.error)  # and not continued since
    was_written = bool(
        message.model and not by_hand and (message.content or message.reasoning or parts.rounds)
    )
    cut_short = message.finish_reason in ("length", "cancelled") or message.state == "failed"
    cut_short |= bool(parts.rounds and not parts.text)  # it ends in calls
    return (
        view
        | outcome
        | {
            "record": _record(message),
            "cutShort": cut_short and was_written,
            "unseen": message.unseen if was_written or message.unseen else None,  # None: it cannot tell
        }
    )


def _record(reply: Message) -> list[tuple[str, str]]:
    usage = reply.usage
    rows = {
        "Model": reply.model,
        "Preset": reply.preset,
        "Seed": None if reply.seed is None else str(reply.seed),
        "Prompt": usage and _prompt(usage),
        "Reply": usage and _at_speed(f"{usage.reply_tokens:,} tokens", usage.reply_speed),
        "Ended": "It failed" if reply.error else _WHY_IT_ENDED.get(reply.finish_reason or ""),
    }
    return [(name, value) for name, value in rows.items() if isinstance(value, str)]


def _prompt(usage: Usage) -> str:
    read = usage.prompt_tokens - usage.cached_tokens
    counts = f"{usage.prompt_tokens:,} tokens: {usage.cached_tokens:,} reused, {read:,} read"
    return _at_speed(counts, usage.prompt_speed)


def _at_speed(words: str, speed: float | None) -> str:
    return f"{words} at {views.format_speed(speed)}" if speed else words
