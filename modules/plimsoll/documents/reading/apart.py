"""Runs a format's parser in a child process, so that a crash, a hang or a bomb ends only that."""

import contextlib
import importlib
import time
from collections.abc import Callable

import psutil

from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB, format_bytes
from plimsoll.core.work import Stage, Work
from plimsoll.documents.document import Document
from plimsoll.processes.channel import Channel
from plimsoll.processes.child import Child, ChildDied
from plimsoll.processes.service import as_plain_error

STALL_SECONDS = 60  # without finishing a page
MOST_MEMORY = 2 * GIB
_WAY_OUT = "Export or print it to a new file, and use that."

_Parser = Callable[[str, bytes, str | None, Work], Document]
_Call = tuple[str | _Parser, str, bytes, str | None]
_Message = Stage | PlimsollError | Document


def read_apart(kind: str | _Parser, name: str, data: bytes, encoding: str | None, work: Work) -> Document:
    """`kind` names the module in this package whose `read` does it, or is a parser itself."""
    child: Child[_Call, _Message] = Child(f"{__name__}:_serve", "Its reader")
    with contextlib.closing(child):
        try:
            child.send((kind, name, data, encoding))
            return _wait(child, name, work)
        except ChildDied as error:
            raise PlimsollError(f"{name} seems to be damaged. {error} {_WAY_OUT}") from None


def parser_of(kind: str) -> _Parser:
    """Imports its library, which the app's process never needs."""
    parser: _Parser = importlib.import_module(f"{__package__}.{kind}").read
    return parser


def _wait(child: Child[_Call, _Message], name: str, work: Work) -> Document:
    heard_at = time.monotonic()
    while True:
        work.check()
        if _memory_of(child.pid) > MOST_MEMORY:
            raise PlimsollError(f"{name} takes more than {format_bytes(MOST_MEMORY)} to open. {_WAY_OUT}")
        if time.monotonic() - heard_at > STALL_SECONDS:
            raise PlimsollError(
                f"{name} seems to be damaged: reading it made no progress in {STALL_SECONDS} s. {_WAY_OUT}"
            )
        try:
            message = child.receive(timeout=0.05)
        except TimeoutError:
            continue
        if isinstance(message, PlimsollError):
            raise message
        if isinstance(message, Document):
            return message
        heard_at = time.monotonic()
        work.report(message.label, message.fraction)


def _memory_of(pid: int) -> int:
    # Watched from outside, since macOS does not enforce a process's own limit.
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def _serve(channel: Channel[_Message, _Call]) -> None:
    kind, name, data, encoding = channel.receive()
    read = parser_of(kind) if isinstance(kind, str) else kind
    try:
        channel.send(read(name, data, encoding, Work(channel.send)))
    except PlimsollError as error:
        channel.send(error)
    except Exception as error:
        channel.send(PlimsollError(f"{name} is damaged ({as_plain_error(error)}). {_WAY_OUT}"))
