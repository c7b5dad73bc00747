"""The app's side of the sandbox: it ends a template that takes too much time or memory."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import psutil

from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import MIB, format_bytes
from plimsoll.processes.child import ChildDied
from plimsoll.processes.service import Service
from plimsoll.prompts.outcome import Broken, Refused

_WATCH_SECONDS = 0.02


@dataclass(frozen=True)
class Limits:
    seconds: float = 10.0
    memory_bytes: int = 512 * MIB


class LimitedSandbox:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._service = Service("plimsoll.prompts.sandbox:Sandbox", role="The chat template's process")
        self._turn = threading.Lock()  # so that the memory watched is this render's

    def start(self) -> None:
        with contextlib.suppress(PlimsollError):  # the first rendering will say so
            self._service.call("pid")

    def render(self, source: str, variables: Mapping[str, Any]) -> str | Refused | Broken:
        with self._turn, self._watching_memory(self._service.call("pid")) as overgrown:
            try:
                outcome: str | Refused | Broken = self._service.call(
                    "render", source, variables, timeout=self._limits.seconds
                )
            except TimeoutError:
                return Broken(f"it ran for more than {self._limits.seconds:g} seconds")
            except ChildDied:
                if not overgrown.is_set():
                    raise
                return Broken(f"it took more than {format_bytes(self._limits.memory_bytes)} of memory")
        return outcome

    def close(self) -> None:
        self._service.close()

    @contextlib.contextmanager
    def _watching_memory(self, pid: int) -> Iterator[threading.Event]:
        """From outside, because macOS does not enforce a process's own limits on memory."""
        overgrown, finished = threading.Event(), threading.Event()

        def watch() -> None:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                while not finished.wait(_WATCH_SECONDS):
                    if process.memory_info().rss > self._limits.memory_bytes:
                        overgrown.set()
                        process.kill()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield overgrown
        finally:
            finished.set()
