"""Reads this computer, without importing any model library."""

import math
import os
import platform
import re
import resource
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil

from plimsoll.core.hardware import Gpu, Hardware
from plimsoll.memory.control_groups import cpu_quotas, own_memory_groups
from plimsoll.memory.nvidia import visible_handles

_CAP_IPC_LOCK = 14


def read_hardware() -> Hardware:
    system = platform.system()
    cpu, cores, features = _read_mac_cpu() if system == "Darwin" else _read_linux_cpu()
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    unlimited = limit == resource.RLIM_INFINITY or _may_lock_any_amount(_read(Path("/proc/self/status")))
    lock_limit = None if unlimited else limit
    fixed = Hardware(
        system, platform.machine(), cpu, cores, 0, 0, cpu_features=features, lock_limit_bytes=lock_limit
    )
    return refresh_hardware(fixed)


def refresh_hardware(hardware: Hardware) -> Hardware:
    """Reads again what changes."""
    total, available = read_ram()
    cards = _read_nvidia_cards() if hardware.system == "Linux" else ()
    return replace(
        hardware,
        ram_total_bytes=total,
        ram_available_bytes=available,
        ram_reclaimable_bytes=reclaimable_on_mac(_run("/usr/bin/vm_stat"))
        if hardware.system == "Darwin"
        else 0,
        swap_total_bytes=psutil.swap_memory().total,
        gpus=(Gpu("metal", hardware.cpu, total, available),) if hardware.apple_silicon else cards,
    )


def reclaimable_on_mac(vm_stat: str) -> int:
    """Beyond the free and inactive pages, which psutil counts as available.

    Active pages of files can be dropped, and idle programs compress to about half. Since the programs in use
    must stay as they are, a quarter of the active memory is taken to be had.
    """
    page_size = re.search(r"page size of (\d+) bytes", vm_stat)
    active = re.search(r"^Pages active: +(\d+)", vm_stat, re.MULTILINE)
    return int(page_size[1]) * int(active[1]) // 4 if page_size and active else 0


def _may_lock_any_amount(status: str) -> bool:
    capabilities = re.search(r"^CapEff:\s+(\w+)", status, re.MULTILINE)
    return bool(capabilities and int(capabilities[1], 16) >> _CAP_IPC_LOCK & 1)


def read_ram() -> tuple[int, int]:
    """Total and available bytes, within a container's limit."""
    memory = psutil.virtual_memory()
    ram = memory.total, memory.available
    for group in reversed(own_memory_groups()):
        if group.binds(memory.total):
            ram = limit_ram(*ram, group.limit(), group.usage(), group.stat())
    return ram


def limit_ram(total: int, available: int, limit: str, current: str, stat: str) -> tuple[int, int]:
    """The last three are the texts of a control group's memory.max, memory.current and memory.stat."""
    if not (limit.isdigit() and current.isdigit()):
        return total, available
    counts = dict(line.split() for line in stat.splitlines())
    prefix = "total_" if "total_active_file" in counts else ""  # version 1's name for "with those below"
    file_cache = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return min(total, int(limit)), max(0, min(available, int(limit) - int(current) + file_cache))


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
    allowed = os.cpu_count() or 1
    if sys.platform == "linux":  # in the form that mypy understands, for when it runs on a Mac
        allowed = len(os.sched_getaffinity(0))
    physical, quotas = (
        psutil.cpu_count(logical=False) or allowed,
        cpu_quotas(_read(Path("/proc/self/cgroup"))),
    )
    cores = min(limit_cores(physical, allowed, quota) for quota in ["", *quotas])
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
        for handle in visible_handles(pynvml):
            name = pynvml.nvmlDeviceGetName(handle)
            try:
                memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
                cards.append(Gpu("cuda", name, memory.total, memory.free))
            except pynvml.NVMLError:  # a card that shares the system's memory reports none
                cards.append(Gpu("cuda", name, *read_ram(), shares_ram=True))
    except pynvml.NVMLError:
        pass
    finally:
        pynvml.nvmlShutdown()
    return tuple(cards)


def _sysctl(name: str) -> str:
    return _run("/usr/sbin/sysctl", "-n", name)


def _run(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
