"""What an extension has the page show in place of a message's text. It is kept in the message's extras."""

from collections.abc import Mapping
from typing import Any

from plimsoll.chats.message import Message
from plimsoll.extension.values import Changed

_KEY = "display"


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
