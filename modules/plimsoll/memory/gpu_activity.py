"""How full and how busy the GPUs are. On a thread of its own, since a driver may be slow to answer."""

import contextlib
import logging
import re
import subprocess
import threading
import time
from collections.abc import Callable
from types import ModuleType

from plimsoll.core.hardware import Hardware
from plimsoll.memory.nvidia import visible_handles
from plimsoll.memory.samples import GpuSample

_log = logging.getLogger(__name__)
_IOREG = ("/usr/sbin/ioreg", "-r", "-d", "1", "-w", "0", "-c", "IOAccelerator")
# Seconds between readings, with the model at work and at rest. Metal's takes a process.
_METAL_PACE = (5, 30)
_NVIDIA_PACE = (1, 5)


class GpuActivity:
    def __init__(self, hardware: Hardware, at_work: Callable[[], bool]) -> None:
        self.latest = tuple(GpuSample(gpu.name, None, None, None) for gpu in hardware.gpus)
        self._hardware = hardware
        self._at_work = at_work
        self._closing = threading.Event()
        if hardware.gpus:
            threading.Thread(target=self._follow, name="GPU monitor", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def _follow(self) -> None:
        metal = self._hardware.apple_silicon
        working_pace, resting_pace = _METAL_PACE if metal else _NVIDIA_PACE
        nvml, read_at, was_working = None, -float(resting_pace), False
        while not self._closing.is_set():
            working = self._at_work()
            if time.monotonic() - read_at >= (working_pace if working or was_working else resting_pace):
                read_at, was_working = time.monotonic(), working
                try:
                    if metal:
                        text = subprocess.run(_IOREG, capture_output=True, text=True, timeout=5).stdout
                        self.latest = (parse_ioreg(self._hardware.gpus[0].name, text),)
                    else:
                        nvml = nvml or _open_nvml()
                        self.latest = read_cards(nvml, [gpu.name for gpu in self._hardware.gpus])
                except Exception:
                    _log.debug("The GPU could not be read.", exc_info=True)
                    self.latest = tuple(GpuSample(gpu.name, None, None, None) for gpu in self.latest)
            self._closing.wait(1)


def parse_ioreg(name: str, text: str) -> GpuSample:
    used = re.search(r'"In use system memory"=(\d+)', text)
    busy = re.search(r'"Device Utilization %"=(\d+)', text)
    return GpuSample(name, None, int(used[1]) if used else None, min(1, int(busy[1]) / 100) if busy else None)


def read_cards(nvml: ModuleType, names: list[str]) -> tuple[GpuSample, ...]:
    cards = []
    for name, handle in zip(names, visible_handles(nvml), strict=True):
        total = used = busy = None
        with contextlib.suppress(nvml.NVMLError):  # a card that shares the system's memory reports none
            memory = nvml.nvmlDeviceGetMemoryInfo(handle)
            total, used = memory.total, memory.total - memory.free
        with contextlib.suppress(nvml.NVMLError):
            busy = nvml.nvmlDeviceGetUtilizationRates(handle).gpu / 100
        cards.append(GpuSample(name, total, used, busy))
    return tuple(cards)


def _open_nvml() -> ModuleType:
    import pynvml

    pynvml.nvmlInit()
    module: ModuleType = pynvml
    return module
