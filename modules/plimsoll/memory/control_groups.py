"""The limits that Linux sets on this process, as in a container or a systemd unit. Versions 1 and 2."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class MemoryGroup:
    folder: Path
    version: int

    def limit(self) -> str:
        return self._text("memory.max", "memory.limit_in_bytes")

    def usage(self) -> str:
        return self._text("memory.current", "memory.usage_in_bytes")

    def stat(self) -> str:
        return read_text(self.folder / "memory.stat")

    def binds(self, ram_total: int) -> bool:
        limit = self.limit()
        return limit.isdigit() and int(limit) < ram_total

    def limit_swap(self, total: int, used: int) -> tuple[int, int]:
        """From the figures outside this group, those inside."""
        limit = self._text("memory.swap.max", "memory.memsw.limit_in_bytes")
        usage = self._text("memory.swap.current", "memory.memsw.usage_in_bytes")
        if not usage.isdigit():
            return total, used
        # Version 1 counts memory and swap together.
        ram_limit, ram_usage = (int(self.limit()), int(self.usage())) if self.version == 1 else (0, 0)
        ours = max(0, min(used, int(usage) - ram_usage))
        reachable = ours + total - used
        return min(reachable, int(limit) - ram_limit) if limit.isdigit() else reachable, ours

    def _text(self, second: str, first: str) -> str:
        return read_text(self.folder / (second if self.version == 2 else first))


def own_memory_groups() -> tuple[MemoryGroup, ...]:
    return memory_groups(read_text("/proc/self/cgroup"))


def memory_groups(membership: str, root: Path = _ROOT) -> tuple[MemoryGroup, ...]:
    """From the text of /proc/self/cgroup: the process's own group, then each one above it."""
    groups = (MemoryGroup(folder, version) for folder, version in _folders(membership, "memory", root))
    return tuple(group for group in groups if group.limit())


def cpu_quotas(membership: str, root: Path = _ROOT) -> list[str]:
    """Of each group on the way up, in the form of cpu.max."""
    return [
        read_text(folder / "cpu.max")
        if version == 2
        else f"{read_text(folder / 'cpu.cfs_quota_us')} {read_text(folder / 'cpu.cfs_period_us')}"
        for folder, version in _folders(membership, "cpu", root)
    ]


def read_text(path: Path | str) -> str:
    """Empty where the system has no such file."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""


def _folders(membership: str, controller: str, root: Path) -> Iterator[tuple[Path, int]]:
    # A container may be told a path that it cannot see. Its own group is then the top one.
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, own = root / controller if controllers else root, Path(path.lstrip("/"))
            yield from ((top / folder, 1 if controllers else 2) for folder in (own, *own.parents))
