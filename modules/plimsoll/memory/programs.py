"""Which other programs take the most memory."""

import os
import re
from collections import Counter
from collections.abc import Iterable

import psutil

from plimsoll.core.hardware import Program
from plimsoll.core.units import MIB

_WORTH_NAMING = 200 * MIB


def read_programs() -> tuple[Program, ...]:
    ours = {os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))}
    found = (process.info for process in psutil.process_iter(["pid", "name", "exe", "memory_info"]))
    return group_programs(
        # Mapped files, which Linux counts as shared, are given up whenever memory is needed.
        (info["name"] or "", info["exe"] or "", memory.rss - getattr(memory, "shared", 0))
        for info in found
        if (memory := info["memory_info"]) and info["pid"] not in ours
    )


def group_programs(processes: Iterable[tuple[str, str, int]]) -> tuple[Program, ...]:
    """From each process's name, executable and bytes. A browser's many processes count as one program."""
    totals: Counter[str] = Counter()
    for name, executable, size in processes:
        bundle = re.search(r"/([^/]+)\.app/", executable)
        totals[bundle[1] if bundle else "firefox" if "firefox" in executable else name] += size
    return tuple(Program(name, size) for name, size in totals.most_common(5) if size >= _WORTH_NAMING)
