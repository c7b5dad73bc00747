"""What a piece of work costs the app and its children, and how long others wait meanwhile."""

import contextlib
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import httpx2
import psutil
from soak_harness.page import PATIENCE_SECONDS, Page
from soak_harness.program import Program

_SAMPLE_SECONDS = 0.01
_FAMILY_SECONDS = 0.1  # finding children takes a pass over all processes
_IDLE_SECONDS = 4
_MOST_IDLE_SHARE = 0.15


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_growth: int  # bytes


class Meters:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._idle_share = 0.0

    def wait_until_idle(self) -> None:
        """Until the probes of the start have ended. An open page's feeds take some time whatever happens."""
        while True:
            before, family = self._cpu(), self._family()
            time.sleep(_IDLE_SECONDS)
            self._idle_share = (self._cpu() - before) / _IDLE_SECONDS
            if self._idle_share < _MOST_IDLE_SHARE and family == self._family():
                return

    def cost(self, work: Callable[[], object]) -> Cost:
        family = dict.fromkeys(self._family())
        resident, cpu, started = [_resident(family)], self._cpu(), time.monotonic()
        with (
            _meanwhile(lambda: family.update(dict.fromkeys(self._family())), _FAMILY_SECONDS),
            _meanwhile(lambda: resident.append(_resident([*family]))),
        ):
            work()
        idle = self._idle_share * (time.monotonic() - started)
        return Cost(max(self._cpu() - cpu - idle, 0), max(resident) - resident[0])

    def longest_wait(self, work: Callable[[], object]) -> float:
        """In seconds, for /health or for an answer to another page."""
        waits = [0.0]

        def timed(ask: Callable[[], object]) -> None:
            started = time.monotonic()
            ask()
            waits.append(time.monotonic() - started)

        with (
            httpx2.Client(timeout=PATIENCE_SECONDS, trust_env=False) as http,
            contextlib.closing(Page(self._program.page, set(), random.Random(0))) as page,
        ):
            page.wait_for("library", bool)
            with (
                _meanwhile(lambda: timed(lambda: http.get(f"{self._program.page}/health")), 0.02),
                _meanwhile(lambda: timed(lambda: page.call("holds_attachment", ticket="")), 0.1),
            ):
                work()
        return max(waits)

    def _cpu(self) -> float:
        """A child that has ended is in its parent's figures."""
        return _total(self._family(), lambda process: sum(process.cpu_times()[:4]))

    def _family(self) -> list[psutil.Process]:
        return [self._program.app, *self._program.children()]


def _resident(processes: Iterable[psutil.Process]) -> int:
    return int(_total(processes, lambda process: process.memory_info().rss))


def _total(processes: Iterable[psutil.Process], figure: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += figure(process)
    return total


@contextlib.contextmanager
def _meanwhile(step: Callable[[], object], rest: float = _SAMPLE_SECONDS) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        step()
        while not done.wait(rest):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
