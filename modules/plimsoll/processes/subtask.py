"""Runs a slow function in a child process, which can be stopped at once and keeps its libraries there."""

import contextlib
import importlib
from collections.abc import Mapping
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Stage, Work
from plimsoll.processes.channel import Channel
from plimsoll.processes.child import Child
from plimsoll.processes.service import as_plain_error

_Call = tuple[str, tuple[Any, ...]]
_Message = Stage | PlimsollError | tuple[Any]


def run_subtask(
    target: str, *arguments: Any, work: Work, role: str, environment: Mapping[str, str] | None = None
) -> Any:
    """Gives the result of `function(*arguments, work)`, where `target` is "module:function"."""
    work.check()
    child: Child[_Call, _Message] = Child(f"{__name__}:_serve", role, environment)
    with contextlib.closing(child):
        child.send((target, arguments))
        while True:
            work.check()
            try:
                message = child.receive(timeout=0.1)
            except TimeoutError:
                continue
            if isinstance(message, PlimsollError):
                raise message
            if not isinstance(message, Stage):
                return message[0]
            work.report(message.label, message.fraction)


def _serve(channel: Channel[_Message, _Call]) -> None:
    target, arguments = channel.receive()
    module, function = target.split(":")
    try:
        result = getattr(importlib.import_module(module), function)(*arguments, Work(channel.send))
    except Exception as error:
        channel.send(as_plain_error(error))
    else:
        channel.send((result,))
