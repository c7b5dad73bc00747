"""An object that lives in a child process, so that its libraries, crashes and endless loops stay there."""

import importlib
import threading
import traceback
from collections.abc import Mapping
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.processes.channel import Channel
from plimsoll.processes.child import Child

_Call = tuple[str, tuple[Any, ...]]
_Answer = tuple[Any, PlimsollError | None]


class Service:
    """Calls methods of `factory(*arguments)`, where `factory` is "module:name".

    The process starts on the first call, and again after it has died or run out of time.
    """

    def __init__(
        self, factory: str, *arguments: Any, role: str, environment: Mapping[str, str] | None = None
    ) -> None:
        self._construction: _Call = (factory, arguments)
        self._role = role
        self._environment = environment
        self._child: Child[_Call, _Answer] | None = None
        self._turn = threading.Lock()
        self._closed = False

    @property
    def pid(self) -> int | None:
        """While its process lives."""
        child = self._child
        return child.pid if child and child.alive else None

    def call(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        """Raises the method's PlimsollError, ChildDied, or TimeoutError. Starting is not timed."""
        with self._turn:
            if not (self._child and self._child.alive):
                self._start()
            result, error = self._exchange((method, arguments), timeout)
        if error:
            raise error
        return result

    def close(self) -> None:
        """Also interrupts a call in another thread."""
        self._closed = True
        if child := self._child:
            child.kill()
        with self._turn:
            self._discard()

    def _start(self) -> None:
        self._discard()
        self._child = Child(f"{__name__}:_serve", self._role, self._environment)
        error = PlimsollError(f"{self._role} has been shut down.") if self._closed else None
        if error := error or self._exchange(self._construction, None)[1]:
            self._discard()
            raise error

    def _exchange(self, call: _Call, timeout: float | None) -> _Answer:
        assert self._child
        try:
            self._child.send(call)
            return self._child.receive(timeout)
        except BaseException:
            self._discard()  # its late answer would be taken for the next call's
            raise

    def _discard(self) -> None:
        if self._child:
            self._child.close()
            self._child = None


def as_plain_error(error: Exception) -> PlimsollError:
    """An error that can cross to the app, which has not imported the library that raised it."""
    if isinstance(error, PlimsollError):
        return error
    traceback.print_exception(error)
    return PlimsollError(f"{type(error).__name__}: {error}".strip(": \n"))


def _serve(channel: Channel[_Answer, _Call]) -> None:
    instance = None
    while True:
        name, arguments = channel.receive()
        try:
            if instance is None:
                module, factory = name.split(":")
                instance, result = getattr(importlib.import_module(module), factory)(*arguments), None
            else:
                result = getattr(instance, name)(*arguments)
        except Exception as error:
            channel.send((None, as_plain_error(error)))
        else:
            channel.send((result, None))
