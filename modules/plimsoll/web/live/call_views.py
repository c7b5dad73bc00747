"""Calls and functions in the words and shapes that the page shows."""

import json
from collections.abc import Sequence

from plimsoll.chats.functions.record import CallRecord, Round
from plimsoll.chats.functions.service import Functions
from plimsoll.core.errors import PlimsollError
from plimsoll.web.live.views import View
from plimsoll.web.markdown import render_blocks


def rounds(made: Sequence[Round]) -> list[View]:
    return [{"blocks": render_blocks(each.text), "calls": list(map(_call, each.calls))} for each in made]


def listing(functions: Functions) -> View:
    """What is on offer, and then the allowances for what is not."""
    offer, problem = functions.on_offer(), None
    try:
        allowed = functions.allowances.read()
    except PlimsollError as error:
        allowed, problem = {}, str(error)
    offered = [
        {
            "key": each.key,
            "name": name,
            "extension": each.extension.name,
            "description": each.tool.description,
            "allowed": allowed.pop(each.key, None) is not None,
        }
        for name, each in offer.functions.items()
    ]
    absent = [{"key": key, "allowed": True, **entry} for key, entry in allowed.items()]
    return {"offered": offered, "absent": absent, "notes": offer.notes, "problem": problem}


def _call(call: CallRecord) -> View:
    return call.model_dump() | {"arguments": _legible(call.arguments)}


def _legible(arguments: str) -> str:
    """With escapes for what cannot be seen or would reorder the text, since the user approves by it."""
    try:
        text = json.dumps(json.loads(arguments), ensure_ascii=False, indent=2)
    except (ValueError, RecursionError):
        text = arguments
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)
