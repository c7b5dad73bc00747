"""macOS's counters, straight from the kernel, so that no process is started for a sample.

psutil's `sin` and `sout` are not used: on macOS they count the page-ins and page-outs of files, not swap.
"""

import ctypes
import mmap
import struct

import psutil

from plimsoll.memory.counters import Levels, ProcessCounters, Traffic
from plimsoll.memory.samples import MacPressure

_HOST_VM_INFO64 = 4
_VM_STATISTICS64 = struct.Struct("=4I9Q2I4Q4IQ")  # mach/vm_statistics.h
_PAGEINS, _PAGEOUTS, _SWAPINS, _SWAPOUTS = 6, 7, 17, 18
_RUSAGE_V2 = 2
_RUSAGE_INFO_V2 = struct.Struct("=16x18Q")  # sys/resource.h
_RESIDENT_SIZE, _PHYS_FOOTPRINT, _DISKIO_BYTESREAD = 6, 7, 16


class MacOS:
    def __init__(self) -> None:
        self._system = ctypes.CDLL("/usr/lib/libSystem.B.dylib")
        self._host = self._system.mach_host_self()  # once, since each call takes a reference to the port

    def levels(self) -> Levels:
        memory, swap = psutil.virtual_memory(), psutil.swap_memory()
        return Levels(memory.total, memory.available, swap.total, swap.used)

    def traffic(self) -> Traffic:
        record = ctypes.create_string_buffer(_VM_STATISTICS64.size)
        words = ctypes.c_uint32(_VM_STATISTICS64.size // 4)
        if self._system.host_statistics64(self._host, _HOST_VM_INFO64, record, ctypes.byref(words)):
            raise OSError("host_statistics64 failed")
        return parse_vm_statistics(record.raw, mmap.PAGESIZE)

    def pressure(self) -> MacPressure:
        level, size = ctypes.c_uint32(), ctypes.c_size_t(4)
        name = b"kern.memorystatus_vm_pressure_level"
        self._system.sysctlbyname(name, ctypes.byref(level), ctypes.byref(size), None, ctypes.c_size_t(0))
        return name_pressure(level.value)

    def process(self, pid: int) -> ProcessCounters | None:
        record = ctypes.create_string_buffer(_RUSAGE_INFO_V2.size)
        return None if self._system.proc_pid_rusage(pid, _RUSAGE_V2, record) else parse_rusage(record.raw)


def name_pressure(level: int) -> MacPressure:
    return "critical" if level >= 4 else "warning" if level >= 2 else "normal"


def parse_vm_statistics(record: bytes, page_size: int) -> Traffic:
    fields = _VM_STATISTICS64.unpack(record)
    return Traffic(*(fields[at] * page_size for at in (_SWAPINS, _SWAPOUTS, _PAGEINS, _PAGEOUTS)))


def parse_rusage(record: bytes) -> ProcessCounters:
    """The footprint has Metal's buffers and compressed pages; the resident size has mapped files."""
    fields = _RUSAGE_INFO_V2.unpack(record)
    resident, footprint = fields[_RESIDENT_SIZE], fields[_PHYS_FOOTPRINT]
    return ProcessCounters(max(resident, footprint), read=fields[_DISKIO_BYTESREAD])
