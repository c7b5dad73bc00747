"""Chats and their messages, as the surfaces see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from plimsoll.core.events import FinishReason, Usage
from plimsoll.core.work import Stage

Role = Literal["system", "user", "assistant"]
State = Literal["streaming", "done", "failed"]


@dataclass(frozen=True)
class ChatSummary:
    id: str
    title: str
    updated_at: float  # seconds since 1970
    pinned: bool = False
    temporary: bool = False


@dataclass(frozen=True)
class Message:
    """A reply that has ended is "done" with a finish_reason, or "failed" with an error."""

    id: int  # grows along a branch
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
    preset: str | None = None
    reasoning: str = ""
    pinned: bool = False  # it stays in the prompt when older turns leave
    edited: bool = False
    extras: Mapping[str, Any] = field(default_factory=dict)  # of JSON's types, such as what is attached
    unseen: tuple[tuple[int, int], ...] = ()  # the first and last id of each run that its prompt left out
    versions: tuple[int, ...] = ()  # it and its siblings, oldest first; read from the tree
    parent_id: int | None = None

    def placed_like(self, stored: "Message") -> "Message":
        """With what the tree knows of a reply, and its writer does not."""
        return replace(self, pinned=stored.pinned, versions=stored.versions)
