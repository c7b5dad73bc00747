"""A reply with its calls, for reading."""

import re
from collections.abc import Mapping
from html import escape
from typing import Any

from plimsoll.chats.functions.record import CallRecord, divide, rounds_in


def reply_as_markdown(text: str, extras: Mapping[str, Any]) -> str:
    reply = divide(text, "", rounds_in(extras))
    parts = [part for each in reply.rounds for part in (each.text, *map(_call, each.calls))]
    return "\n\n".join(filter(None, [*parts, reply.text]))


def _call(call: CallRecord) -> str:
    title = escape(f"Call of {call.name} ({', '.join(filter(None, [call.extension, call.state]))})")
    body = f"{_fenced(call.arguments)}\n\n{_fenced(call.result)}"
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _fenced(text: str) -> str:
    fence = max(re.findall("`{2,}", text), default="``") + "`"
    return f"{fence}\n{text}\n{fence}"
