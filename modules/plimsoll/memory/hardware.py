"""Reads this computer, without importing any model library."""

import math
import os
import platform
import subprocess
from pathlib import Path

import psutil

from plimsoll.core.hardware import Gpu, Hardware

_CGROUP = Path("/sys/fs/cgroup")


def read_hardware() -> Hardware:
    total, available = read_ram()
    system, machine = platform.system(), platform.machine()
    cpu, cores, features = _read_mac_cpu() if system == "Darwin" else _read_linux_cpu()
    if (system, machine) == ("Darwin", "arm64"):
        gpus: tuple[Gpu, ...] = (Gpu("metal", cpu, total, available),)
    else:
        gpus = _read_nvidia_cards()
    return Hardware(system, machine, cpu, cores, total, available, psutil.swap_memory().total, features, gpus)


def read_ram() -> tuple[int, int]:
    """Total and available bytes, within a container's limit."""
    memory = psutil.virtual_memory()
    limit, current, stat = (_read(_CGROUP / f"memory.{name}") for name in ("max", "current", "stat"))
    return limit_ram(memory.total, memory.available, limit, current, stat)


def limit_ram(total: int, available: int, limit: str, current: str, stat: str) -> tuple[int, int]:
    """The last three are the texts of a control group's memory.max, memory.current and memory.stat."""
    if not (limit.isdigit() and current.isdigit() and int(limit) < total):
        return total, available
    counts = dict(line.split() for line in stat.splitlines())
    file_cache = int(counts.get("active_file", 0)) + int(counts.get("inactive_file", 0))
    return int(limit), max(0, min(available, int(limit) - int(current) + file_cache))


def limit_cores(physical: int, allowed: int, quota: str) -> int:
    """`allowed` is the size of the affinity mask, and `quota` the text of a control group's cpu.max."""
    runtime, _, period = quota.partition(" ")
    granted = math.floor(int(runtime) / int(period)) if runtime.isdigit() else physical
    return max(1, min(physical, allowed, granted))


def parse_cpuinfo(text: str) -> tuple[str, frozenset[str]]:
    fields = {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())
    }
    features = fields.get("flags") or fields.get("Features") or ""
    return fields.get("model name") or platform.machine(), frozenset(features.split())


def _read_linux_cpu() -> tuple[str, int, frozenset[str]]:
    name, features = parse_cpuinfo(_read(Path("/proc/cpuinfo")))
    allowed = len(psutil.Process().cpu_affinity())
    cores = limit_cores(psutil.cpu_count(logical=False) or allowed, allowed, _read(_CGROUP / "cpu.max"))
    return name, cores, features


def _read_mac_cpu() -> tuple[str, int, frozenset[str]]:
    performance_cores = _sysctl("hw.perflevel0.physicalcpu")
    cores = int(performance_cores) if performance_cores.isdigit() else psutil.cpu_count(logical=False)
    return (
        _sysctl("machdep.cpu.brand_string") or platform.machine(),
        cores or os.cpu_count() or 1,
        frozenset(),
    )


def _read_nvidia_cards() -> tuple[Gpu, ...]:
    try:
        import pynvml
    except ImportError:
        return ()
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return ()
    cards = []
    try:
        for index in range(pynvml.nvmlDeviceGetCount()):
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            try:
                memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
                total, free = memory.total, memory.free
            except pynvml.NVMLError:  # a card that shares the system's memory reports none
                total, free = read_ram()
            cards.append(Gpu("cuda", pynvml.nvmlDeviceGetName(handle), total, free))
    except pynvml.NVMLError:
        pass
    finally:
        pynvml.nvmlShutdown()
    return tuple(cards)


def _sysctl(name: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
