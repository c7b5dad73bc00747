"""The kinds of input: each one's usual size, how it is handed over, and one that is over its limit."""

import base64
import contextlib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from limits_harness import inputs
from limits_harness.inputs import Json, prose
from limits_harness.user import HELLO, User
from plimsoll.api.bodies import LARGEST_BODY_BYTES
from plimsoll.batches.upload import LARGEST_UPLOAD_BYTES
from plimsoll.chats.text import MAX_CHARACTERS
from plimsoll.documents.reading import limits
from plimsoll.engine.queue_limit import QUEUE_LIMIT
from plimsoll.web.chat_import import LARGEST_IMPORT_BYTES


@dataclass(frozen=True)
class Kind:
    name: str
    usual: int
    unit: str
    make: Callable[[int], Any]
    give: Callable[[Any], None]
    too_much: Callable[[], Any] | None = None
    while_refusing: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext


def of_the_page(user: User) -> list[Kind]:
    def oversized() -> bytes:
        return bytes(limits.MAX_FILE_BYTES + 1)

    def overlong() -> str:
        return prose(MAX_CHARACTERS + 1)

    return [
        Kind(
            "Text file",
            300_000,
            "characters",
            lambda size: prose(size).encode(),
            partial(user.attach, "a.txt", plan=True),
            lambda: prose(limits.MAX_CHARACTERS + 1).encode(),
        ),
        Kind("PDF", 100, "pages", inputs.pdf, partial(user.attach, "a.pdf"), oversized),
        Kind("DOCX", 100, "pages", inputs.docx, partial(user.attach, "a.docx"), oversized),
        Kind("Message", 100_000, "characters", prose, user.type_and_send, overlong),
        Kind("Notebook text", 100_000, "characters", prose, user.write_in_the_notebook),
        Kind(
            "Photograph",
            12,
            "megapixels",
            inputs.photograph,
            partial(user.attach, "a.jpg"),
            lambda: inputs.claiming(20_000, 15_000),
        ),
        Kind("Character card", 200, "lore entries", inputs.card, user.meet),
        Kind(
            "Import of chats",
            50,
            "chats",
            inputs.chats,
            user.import_chats,
            lambda: bytes(LARGEST_IMPORT_BYTES + 1),
        ),
        Kind(
            "Batch file",
            50,
            "rows",
            inputs.batch,
            user.run_batch,
            lambda: base64.b64encode(b"a" * (LARGEST_UPLOAD_BYTES + 1)).decode(),
        ),
    ]


def of_the_api(user: User) -> list[Kind]:
    def history(messages: int) -> bytes:
        return _body(inputs.agent_history(messages))

    def tools(count: int) -> bytes:
        return _body(inputs.tools(count) | {"tool_choice": {"type": "any"}})

    def wide(fields: int) -> bytes:
        return _held_to(inputs.wide(fields))

    def deep(objects: int) -> bytes:
        return _held_to(inputs.deep(objects))

    def requests(count: int) -> list[bytes]:
        return [_body({"messages": [{"role": "user", "content": prose(100)}]}) for _ in range(count)]

    count, ask = user.count_tokens, user.ask
    return [
        Kind("Agent's history", 400, "messages", history, count, lambda: bytes(LARGEST_BODY_BYTES + 1)),
        Kind("Tools, with a call forced", 30, "tools", tools, count, lambda: tools(1500)),
        Kind("Schema's size", 100, "fields", wide, ask, lambda: wide(13_000)),
        Kind("Schema's depth", 4, "objects", deep, ask, lambda: deep(50)),
        Kind(
            "Queue",
            12,
            "requests",
            requests,
            user.ask_at_once,
            lambda: requests(1),
            partial(user.filling_the_queue, QUEUE_LIMIT),
        ),
    ]


def _held_to(schema: Json) -> bytes:
    return _body({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}})


def _body(fields: Json) -> bytes:
    return json.dumps({"messages": HELLO, "max_tokens": 1} | fields).encode()
