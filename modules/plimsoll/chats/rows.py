"""A message as a row of the database, and back."""

import json
import sqlite3
from dataclasses import asdict
from typing import Any

from plimsoll.chats.message import Message
from plimsoll.core.events import Usage


def columns(message: Message) -> dict[str, Any]:
    """All but its place in the tree, and its pin."""
    return {
        "role": message.role,
        "state": message.state,
        "edited": message.edited,
        "model": message.model,
        "preset": message.preset,
        "seed": None if message.seed is None else str(message.seed),
        "usage": json.dumps(asdict(message.usage)) if message.usage else None,
        "finish_reason": message.finish_reason,
        "error": message.error,
        "notes": json.dumps(message.notes),
        "unseen": json.dumps(message.unseen),
        "extras": json.dumps(dict(message.extras)),
        "reasoning": message.reasoning,
        "content": message.content,
    }


def message_from(row: sqlite3.Row) -> Message:
    return Message(
        id=row["id"],
        role=row["role"],
        content=row["content"],
        state=row["state"],
        model=row["model"],
        seed=None if row["seed"] is None else int(row["seed"]),
        usage=Usage(**json.loads(row["usage"])) if row["usage"] else None,
        finish_reason=row["finish_reason"],
        error=row["error"],
        notes=tuple(_parsed(row["notes"])),
        preset=row["preset"],
        reasoning=row["reasoning"],
        pinned=bool(row["pinned"]),
        edited=bool(row["edited"]),
        extras=dict(_parsed(row["extras"])),
        unseen=tuple((first, last) for first, last in _parsed(row["unseen"])),
        versions=tuple(sorted(map(int, row["versions"].split(",")))),
        parent_id=row["parent_id"],
    )


def _parsed(text: str) -> Any:
    """Most are empty, and a long chat has thousands."""
    return () if text in ("[]", "{}") else json.loads(text)
