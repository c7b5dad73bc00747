"""What the page does, over its socket, and the check that all that it stored is still there."""

import itertools
import json
import random
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from websockets.sync.client import connect

PATIENCE_SECONDS = 300
QUESTIONS = ("Name a colour.", "Tell a story about a ship.", "Count to twenty.", "Qu'est-ce que c'est? 🚢")


class Refused(Exception):
    """With a reason, which is an allowed way for a request to end."""


class Page:
    def __init__(self, address: str, sent: set[str], rng: random.Random) -> None:
        live = f"{address.replace('http', 'ws', 1)}/live"
        self._socket = connect(live, proxy=None, max_queue=None, max_size=None, compression=None)
        self._sent = sent
        self._rng = rng
        self._ids = itertools.count()
        self._chat: str | None = None
        self._standing: dict[str, Any] = {}
        self.news: dict[str, Any] = {}  # the last word of each feed

    def close(self) -> None:
        self._socket.close()

    def call(self, action: str, **arguments: object) -> Any:
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "action": action, "arguments": arguments}))
        while (frame := self._receive()).get("answers") != number:
            pass
        if "error" in frame:
            raise Refused(frame["error"])
        return frame["result"]

    def wait_for(self, feed: str, is_wanted: Callable[[Any], object]) -> Any:
        while feed not in self.news or not is_wanted(self.news[feed]):
            self._receive()
        return self.news[feed]

    def take_a_turn(self) -> str:
        rng = self._rng
        if self._chat and rng.random() < 0.2:
            self.call("regenerate", chat=self._chat, message=None, begin="")
        else:
            text = f"{rng.choice(QUESTIONS)} {uuid.uuid4().hex[:8]}"
            chat = self._chat if rng.random() < 0.8 else None
            self._chat = self.call("send", chat=chat, text=text, begin="", after=None, extras={})
            self._sent.add(text)  # the page clears its box now
        self._standing = {}
        self.call("open_chat", chat=self._chat)
        if stops := rng.random() < 0.25:
            time.sleep(rng.random())
            self.call("stop", chat=self._chat)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._standing.get("running", True):
            if time.monotonic() > deadline:
                raise TimeoutError("A reply on the page never ended.")
            self._receive()
        if self._standing["error"]:
            raise Refused(self._standing["error"])
        return "stopped" if stops else "answered"

    def _receive(self) -> dict[str, Any]:
        frame: dict[str, Any] = json.loads(self._socket.recv(PATIENCE_SECONDS))
        if "feed" in frame:
            self.news[frame["feed"]] = frame["data"]
        outline = frame["data"].get("outline") if frame.get("feed") == "transcript" else None
        if outline and (outline["opening"] or self._standing):  # one before the opening is of the last turn
            self._standing = outline["standing"]
        return frame


def faults_in(database: Path, sent: set[str], may_be_writing: bool) -> Counter[str]:
    with closing(sqlite3.connect(database)) as connection:

        def count(query: str) -> int:
            return len(connection.execute(query).fetchall())

        if not count("SELECT 1 FROM sqlite_master"):  # killed before it was first written
            return Counter({"lost messages": len(sent)}) + Counter()
        stored = {text for (text,) in connection.execute("SELECT content FROM messages WHERE role = 'user'")}
        unexplained = "role = 'assistant' AND finish_reason IS NULL AND error IS NULL"
        unexplained += " AND state != 'streaming'" if may_be_writing else ""
        return +Counter(
            {
                "damaged database": connection.execute("PRAGMA integrity_check").fetchone() != ("ok",),
                "broken references": count("PRAGMA foreign_key_check"),
                "lost messages": len(sent - stored),
                "replies without an end": count(f"SELECT 1 FROM messages WHERE {unexplained}"),
            }
        )
