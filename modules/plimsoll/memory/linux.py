"""Linux's counters, from /proc and this process's control groups."""

import mmap
import re

import psutil

from plimsoll.memory.control_groups import own_memory_groups, read_text
from plimsoll.memory.counters import Levels, ProcessCounters, Traffic
from plimsoll.memory.hardware import limit_ram


class Linux:
    def __init__(self) -> None:
        self._groups = own_memory_groups()
        total = psutil.virtual_memory().total
        own_stalls = [group.folder / "memory.pressure" for group in self._groups if group.binds(total)]
        self._stalls = next((str(path) for path in own_stalls if path.exists()), "/proc/pressure/memory")

    def levels(self) -> Levels:
        host = parse_meminfo(read_text("/proc/meminfo"))
        ram, swap = (host.ram_total, host.ram_available), (host.swap_total, host.swap_used)
        for group in reversed(self._groups):
            if group.binds(host.ram_total):
                ram = limit_ram(*ram, group.limit(), group.usage(), group.stat())
                swap = group.limit_swap(*swap) if host.swap_total else swap
        return Levels(*ram, *swap)

    def traffic(self) -> Traffic:
        return parse_traffic(read_text("/proc/vmstat"), read_text(self._stalls), mmap.PAGESIZE)

    def pressure(self) -> None:
        return None

    def process(self, pid: int) -> ProcessCounters | None:
        return parse_process(read_text(f"/proc/{pid}/status"), read_text(f"/proc/{pid}/io"))


def parse_meminfo(text: str) -> Levels:
    total, available, swap, swap_free = (
        _kibibytes(text, name) for name in ("MemTotal", "MemAvailable", "SwapTotal", "SwapFree")
    )
    if not total or "MemAvailable" not in text:
        raise ValueError("/proc/meminfo does not say how much memory is available")
    return Levels(total, available, swap, swap - swap_free)


def parse_traffic(vmstat: str, pressure: str, page_size: int) -> Traffic:
    """`pressure` is the text of a pressure-stall file, which not every kernel has."""
    swapped_in, swapped_out = (page_size * (_figure(vmstat, name) or 0) for name in ("pswpin", "pswpout"))
    read, written = (_kibibytes(vmstat, name) for name in ("pgpgin", "pgpgout"))  # swap included
    stalled = re.search(r"^full .*total=(\d+)", pressure, re.MULTILINE)
    return Traffic(
        swapped_in,
        swapped_out,
        read - swapped_in,
        written - swapped_out,
        int(stalled[1]) / 1e6 if stalled else None,
    )


def parse_process(status: str, io: str) -> ProcessCounters | None:
    if not (resident := _kibibytes(status, "VmRSS")):
        return None
    mapped = max(0, _kibibytes(status, "RssFile") - _kibibytes(status, "VmLck"))  # locked pages are in use
    return ProcessCounters(resident, mapped, _kibibytes(status, "VmSwap"), _figure(io, "read_bytes"))


def _figure(text: str, name: str) -> int | None:
    found = re.search(rf"\n{name}:?\s+(\d+)", f"\n{text}")
    return int(found[1]) if found else None


def _kibibytes(text: str, name: str) -> int:
    return 1024 * (_figure(text, name) or 0)
