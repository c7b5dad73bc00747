"""The servers that the file lists, and their functions."""

import re
import threading
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from plimsoll.extension import Function, Handle, Problem

from . import config

if TYPE_CHECKING:
    from .connection import Connection

# A message sent just after the start should have the functions, but a hanging server must not hold it long.
_PATIENCE_SECONDS = 5
_END_SECONDS = 8


class Servers:
    """Any thread may call."""

    def __init__(self, app: Handle) -> None:
        self.connections: dict[str, Connection] = {}  # replaced, never changed
        self.problem = ""  # with the file
        self._app = app
        self._lock = threading.Lock()
        self._patient_until = 0.0
        self._closed = False

    @property
    def path(self) -> Path:
        return self._app.folder / "mcp.json"

    @property
    def _notice(self) -> str:
        return f"{self.problem} Mend {self.path}."

    def save(self, text: str, over: str) -> None:
        """`over` is the version of the file that the text was made from."""
        config.parse(text)
        if config.version(config.read(self.path)) != over:
            raise Problem("The list was changed elsewhere meanwhile. Copy your text, and reload the page.")
        config.write(self.path, text)
        self.reload()

    def reload(self, everything: bool = False) -> None:
        """Unless `everything`, a server that runs and whose entry is the same is left alone."""
        with self._lock:
            if self.problem:
                self._app.withdraw(self._notice)
            try:
                entries, self.problem = config.parse(config.read(self.path)), ""
            except Problem as problem:
                self.problem = str(problem)
                self._app.notify(self._notice)
                return
            kept = {
                name: each
                for name, each in self.connections.items()
                if not everything and entries.get(name) == each.entry and each.state != "failed"
            }
            ended = [each for name, each in self.connections.items() if name not in kept]
            _end(ended)
            for each in ended:
                self._app.withdraw(each.notice)  # one that fails again says so again
            if not self._closed:
                self.connections = {
                    name: kept.get(name) or self._start(name, entries[name]) for name in entries
                }

    def close(self) -> None:
        with self._lock:
            self._closed = True
            _end(list(self.connections.values()))

    def functions(self) -> list[Function]:
        connections = self.connections.values()
        for each in connections:
            each.settled.wait(max(self._patient_until - time.monotonic(), 0))
        return [function for each in connections for function in functions_of(each)]

    def _start(self, name: str, entry: config.Entry) -> "Connection":
        from .connection import Connection  # the SDK is slow to import

        self._patient_until = time.monotonic() + _PATIENCE_SECONDS
        return Connection(self._app, name, entry, self._app.folder / f"server-{quote(name, '')[:200]}.log")


def functions_of(connection: "Connection") -> list[Function]:
    """An allowance covers the whole schema, so the comment in it ties each one to this very server."""
    comment = repr((connection.name, connection.entry.identity))
    return [
        Function(
            re.sub(r"[^\w-]", "_", f"{connection.name}_{tool.name}"),
            tool.description or tool.title or "",
            {**tool.input_schema, "$comment": f"{comment} {tool.name}"},
            partial(connection.call, tool.name),
        )
        for tool in connection.tools
        if connection.state == "ready"
    ]


def _end(connections: list["Connection"]) -> None:
    for each in connections:
        each.close()
    for each in connections:
        each.join(_END_SECONDS)
