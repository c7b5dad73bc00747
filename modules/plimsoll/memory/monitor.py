"""Samples memory on a thread of its own, whether or not a page is open."""

import threading
from dataclasses import dataclass

import psutil

from plimsoll.memory.hardware import read_ram

_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class MemorySample:
    ram_total: int
    ram_used: int  # all that is not available; file cache counts as available
    swap_total: int
    swap_used: int


class Monitor:
    def __init__(self) -> None:
        self.latest = _sample()
        self._closing = threading.Event()
        threading.Thread(target=self._watch, name="memory monitor", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def _watch(self) -> None:
        while not self._closing.wait(_INTERVAL_SECONDS):
            self.latest = _sample()


def _sample() -> MemorySample:
    total, available = read_ram()
    swap = psutil.swap_memory()
    return MemorySample(total, total - available, swap.total, swap.used)
