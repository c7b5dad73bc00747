"""Chats and their messages, as the surfaces see them."""

from dataclasses import dataclass
from typing import Literal

from plimsoll.core.events import FinishReason, Usage
from plimsoll.core.work import Stage

Role = Literal["system", "user", "assistant"]
State = Literal["streaming", "done", "failed"]


@dataclass(frozen=True)
class ChatSummary:
    id: str
    title: str
    updated_at: float  # seconds since 1970


@dataclass(frozen=True)
class Message:
    """A reply that has ended is "done" with a finish_reason, or "failed" with an error."""

    id: int
    role: Role
    content: str
    state: State = "done"
    activity: Stage | None = None  # what a reply in progress is waiting for; never stored
    model: str | None = None
    seed: int | None = None
    usage: Usage | None = None
    finish_reason: FinishReason | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()  # plain sentences for the user
