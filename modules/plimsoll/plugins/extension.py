"""One extension that has been switched on, and the guard around all of its code."""

import inspect
import logging
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import pluggy

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import ExtensionCode
from plimsoll.extension.handle import Handle
from plimsoll.extension.hooks import PROJECT, Hooks
from plimsoll.extension.values import Setting
from plimsoll.plugins.faults import describe_fault, is_interruption
from plimsoll.plugins.finding import Found
from plimsoll.plugins.secrets import without_secrets

_log = logging.getLogger(__name__)
_T = TypeVar("_T")


class Extension:
    """Once it has failed or been stopped it stays so: switching it on again makes a new one."""

    handle: Handle

    def __init__(self, found: Found, on_change: Callable[[], None]) -> None:
        self.found = found
        self.name = found.name
        self.declared: Sequence[Setting] = ()
        self.notices: tuple[str, ...] = ()
        self.problem: str | None = None  # whole sentences that name it
        self._on_change = on_change
        self._stopped = threading.Lock()  # taken once
        self._noticing = threading.Lock()
        self._endings: list[Callable[[], None]] = []
        # A manager for each, so that a fault is known to be this one's and the next still runs.
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(Hooks)

    @property
    def is_running(self) -> bool:
        return not self._stopped.locked()

    def register(self, plugin: object) -> None:
        self._manager.register(plugin, self.name)
        if strays := [name for name, caller in vars(self._manager.hook).items() if not caller.has_spec()]:
            raise PlimsollError(f"There is no hook {strays[0]}. docs/extensions.md lists the hooks.")
        for name, caller in vars(self._manager.hook).items():
            if any(inspect.iscoroutinefunction(each.function) for each in caller.get_hookimpls()):
                raise PlimsollError(
                    f"Its hook {name} is async, and would never run. Write it with plain def."
                )
        hooks = list(vars(self._manager.hook))
        unmarked = [name for name in hooks if inspect.isfunction(getattr(plugin, name, None))]
        if unmarked and not any(map(self.was_written_with, hooks)):
            raise PlimsollError(f"Its function {unmarked[0]} would never run. Put @hook above it.")

    def has(self, hook: str) -> bool:
        return self.is_running and self.was_written_with(hook)

    def was_written_with(self, hook: str) -> bool:
        return bool(getattr(self._manager.hook, hook).get_hookimpls())

    def call(self, hook: str, check: Callable[[Any], _T], **arguments: object) -> _T | None:
        """What `check` makes of the hook's result. None if there is none, or if either raised."""
        if self.has(hook):
            with self.guard(f"its hook {hook}"):
                for result in getattr(self._manager.hook, hook)(app=self.handle, **arguments):
                    return check(result)
        return None

    def code(self, target: str) -> ExtensionCode:
        return ExtensionCode(self.name, self.found.folder, target)

    def guard(self, place: str) -> AbstractContextManager[None]:
        """An error in the block switches the extension off, and goes no further."""
        return self._catching(lambda fault: self.fail(place, fault))

    @contextmanager
    def _catching(self, report: Callable[[str], None]) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # such as SystemExit, or asyncio's CancelledError
            if is_interruption(error):
                raise
            trace = without_secrets("".join(traceback.format_exception(error)).rstrip(), error)
            _log.debug("The extension %s failed.\n%s", self.name, trace)
            report(describe_fault(error, self.found.folder))

    def fail(self, place: str, fault: str) -> None:
        if self.is_running:
            self.problem = f"The extension {self.name} failed in {place} and was switched off. {fault}"
            _log.warning("%s", self.problem)
            self.stop()

    def notify(self, text: str) -> None:
        with self._noticing:
            if text in self.notices:
                return
            self.notices = (*self.notices[-9:], text)
        _log.warning("%s: %s", self.name, text)
        self._on_change()

    def withdraw(self, text: str) -> None:
        with self._noticing:
            self.notices = tuple(each for each in self.notices if each != text)
        self._on_change()

    def when_stopped(self, action: Callable[[], None]) -> None:
        """After its `teardown`, or at once if that is past. It may run twice."""
        self._endings.append(action)
        if not self.is_running:
            action()

    def stop(self) -> None:
        if not self._stopped.acquire(blocking=False):
            return
        self._on_change()
        with self._catching(self._note_failed_teardown):
            self._manager.hook.teardown(app=self.handle)
        for action in self._endings:
            action()

    def _note_failed_teardown(self, fault: str) -> None:
        if not self.problem:
            self.notify(f"Its hook teardown failed. {fault}")


def one_of(*kinds: type[_T]) -> Callable[[Any], _T]:
    def check(result: Any) -> _T:
        if isinstance(result, kinds):
            return result
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise PlimsollError(f"It gave {type(result).__name__} where {wanted} was wanted.")

    return check


def list_of(kind: type[_T]) -> Callable[[Any], list[_T]]:
    def check(result: Any) -> list[_T]:
        if isinstance(result, str | kind) or not hasattr(result, "__iter__"):
            raise PlimsollError(f"It gave {type(result).__name__} where a list was wanted.")
        return [one_of(kind)(item) for item in result]

    return check
