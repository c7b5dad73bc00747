"""What an extension has the page show in place of a message's text. It is kept in the message's extras."""

from collections.abc import Mapping
from typing import Any

from plimsoll.chats.message import Message
from plimsoll.extension.values import Changed

_KEY = "display"
_AWAITS = "awaits_change_input"


def display_of(changed: Changed, before: str) -> dict[str, Any]:
    """With the text from before the change, so that none is lost."""
    values = {
        "text": changed.shown,
        "media": list(changed.media),
        "original": before != changed.text and before,
    }
    kept = {name: value for name, value in values.items() if value or (name == "text" and value == "")}
    return {_KEY: kept} if kept else {}


def shown_text(message: Message) -> str | None:
    display = message.extras.get(_KEY)
    text = display.get("text") if isinstance(display, dict) else None
    return text if isinstance(text, str) else None


def without_display(extras: Mapping[str, Any]) -> Mapping[str, Any]:
    return {name: value for name, value in extras.items() if name != _KEY}


def awaiting_change(extras: Mapping[str, Any]) -> Mapping[str, Any]:
    """For a user's message that was stored without being sent."""
    return {**extras, _KEY: {_AWAITS: True}}


def awaits_change(message: Message) -> bool:
    display = message.extras.get(_KEY)
    return message.role == "user" and isinstance(display, dict) and _AWAITS in display
