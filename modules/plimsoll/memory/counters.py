"""What an operating system is asked for. Traffic is in bytes so far; the sampler makes rates of it."""

from dataclasses import dataclass
from typing import Protocol

from plimsoll.memory.samples import MacPressure


@dataclass(frozen=True)
class Levels:
    ram_total: int
    ram_available: int
    swap_total: int
    swap_used: int


@dataclass(frozen=True)
class Traffic:
    swapped_in: int = 0
    swapped_out: int = 0
    paged_in: int = 0  # files, not swap
    paged_out: int = 0
    stalled_seconds: float | None = None


@dataclass(frozen=True)
class ProcessCounters:
    resident: int
    mapped: int = 0
    swapped: int = 0
    read: int | None = None


class System(Protocol):
    def levels(self) -> Levels: ...

    def traffic(self) -> Traffic: ...

    def pressure(self) -> MacPressure | None: ...

    def process(self, pid: int) -> ProcessCounters | None:
        """None once it has ended."""
