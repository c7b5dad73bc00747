"""Reading the system, and the thread that does it."""

import os
import struct
import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from plimsoll.core.units import GIB, MIB
from plimsoll.memory import linux, macos
from plimsoll.memory.control_groups import cpu_quotas, memory_groups
from plimsoll.memory.counters import Levels, ProcessCounters, Traffic
from plimsoll.memory.gpu_activity import parse_ioreg, read_cards
from plimsoll.memory.hardware import limit_ram, read_hardware, refresh_hardware
from plimsoll.memory.monitor import Monitor
from plimsoll.memory.sampler import Sampler
from plimsoll.memory.samples import GpuSample, ModelSample
from tests.support.computers import PLAIN_LAPTOP
from tests.support.waiting import wait_for


class Computer:
    """One whose counters the test sets."""

    def __init__(self):
        self.now = Levels(8 * GIB, 5 * GIB, GIB, MIB)
        self.so_far = Traffic(stalled_seconds=0)
        self.worker = ProcessCounters(GIB, read=GIB)
        self.failures = 0

    def levels(self):
        if self.failures:
            self.failures -= 1
            raise RuntimeError("no reading")
        return self.now

    def traffic(self):
        return self.so_far

    def pressure(self):
        return None

    def process(self, pid):
        return self.worker


def test_linux_s_files():
    meminfo = "MemTotal:       24681184 kB\nMemFree:  20205136 kB\nMemAvailable:   22449700 kB\n"
    swap = "SwapCached:  8 kB\nSwapTotal:  2048 kB\nSwapFree:  1024 kB"
    assert linux.parse_meminfo(meminfo + swap) == Levels(24681184 * 1024, 22449700 * 1024, 2 * MIB, MIB)
    with pytest.raises(ValueError, match="available"):
        linux.parse_meminfo("")
    vmstat = "pgpgin 4096\npgpgout 3072\nzswpin 9\npswpin 256\npswpout 512\npgmajfault 26586"
    stalls = "some avg10=0.83 avg60=0.53 avg300=0.32 total=6020714\nfull avg10=0.00 avg60=0.00 total=482358"
    assert linux.parse_traffic(vmstat, stalls, 4096) == Traffic(MIB, 2 * MIB, 3 * MIB, MIB, 0.482358)
    assert linux.parse_traffic("", "", 4096) == Traffic()
    status = "Name:\tpython\nVmLck:\t 1024 kB\nVmRSS:\t 8192 kB\nRssFile:\t 4096 kB\nVmSwap:\t 1024 kB"
    assert linux.parse_process(status, "rchar: 9\nread_bytes: 77") == ProcessCounters(
        8 * MIB, 3 * MIB, MIB, 77
    )
    assert linux.parse_process(status, "").read is None
    assert linux.parse_process("Name:\tpython\nState:\tZ (zombie)", "") is None


def test_macos_s_records_by_the_offsets_of_its_headers():
    statistics, usage = bytearray(152), bytearray(160)
    for offset, pages in {32: 30, 40: 40, 112: 10, 120: 20}.items():  # pageins, pageouts, swapins, swapouts
        struct.pack_into("=Q", statistics, offset, pages)
    assert macos.parse_vm_statistics(statistics, 16384) == Traffic(*(n * 16384 for n in (10, 20, 30, 40)))
    for offset, size in {64: GIB, 72: 3 * GIB, 144: 5}.items():  # resident, footprint, bytes read
        struct.pack_into("=Q", usage, offset, size)
    assert macos.parse_rusage(usage) == ProcessCounters(3 * GIB, read=5)
    assert list(map(macos.name_pressure, (0, 1, 2, 4))) == ["normal", "normal", "warning", "critical"]


def test_metal_s_activity():
    text = (
        '"PerformanceStatistics" = {"In use system memory (driver)"=0,"Alloc system memory"=9000000000,'
        '"Tiler Utilization %"=3,"Device Utilization %"=97,"In use system memory"=8000000000}'
    )
    assert parse_ioreg("M2", text) == GpuSample("M2", None, 8_000_000_000, 0.97)
    assert parse_ioreg("M2", "") == GpuSample("M2", None, None, None)


def test_a_card_that_reports_no_memory_still_shows_its_activity(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def memory(index):
        return [SimpleNamespace(total=12 * GIB, free=GIB)][index]

    nvml = SimpleNamespace(
        NVMLError=IndexError,
        nvmlDeviceGetCount=lambda: 2,
        nvmlDeviceGetUUID=str,
        nvmlDeviceGetHandleByIndex=int,
        nvmlDeviceGetMemoryInfo=memory,
        nvmlDeviceGetUtilizationRates=lambda index: SimpleNamespace(gpu=50),
    )
    assert read_cards(nvml, ["a", "b"]) == (
        GpuSample("a", 12 * GIB, 11 * GIB, 0.5),
        GpuSample("b", None, None, 0.5),
    )


@pytest.mark.parametrize(("visible", "gibibytes"), [("1", [24]), ("1,0", [24, 8]), ("GPU-8", [8])])
def test_the_plan_and_the_gauge_read_the_cards_that_cuda_uses(monkeypatch, visible, gibibytes):
    nvml = SimpleNamespace(
        NVMLError=KeyError,
        nvmlInit=tuple,
        nvmlShutdown=tuple,
        nvmlDeviceGetCount=lambda: 3,
        nvmlDeviceGetHandleByIndex={0: 8, 2: 24}.__getitem__,  # the one between is another user's
        nvmlDeviceGetUUID="GPU-{}".format,
        nvmlDeviceGetName=str,
        nvmlDeviceGetMemoryInfo=lambda size: SimpleNamespace(total=size * GIB, free=0),
        nvmlDeviceGetUtilizationRates=lambda _: SimpleNamespace(gpu=0),
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    cards = refresh_hardware(PLAIN_LAPTOP).gpus
    assert [card.total_bytes // GIB for card in cards] == gibibytes
    assert read_cards(nvml, [card.name for card in cards]) == tuple(
        GpuSample(str(size), size * GIB, size * GIB, 0) for size in gibibytes
    )


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


def test_a_limit_above_this_process_s_own_group_counts(tmp_path):
    limits = {"memory.max": 4 * GIB, "memory.current": 3 * GIB, "memory.stat": f"active_file {GIB}"}
    swap = {"memory.swap.max": GIB, "memory.swap.current": MIB}
    write_files(tmp_path / "slice", limits | swap | {"cpu.max": "200000 100000"})
    write_files(tmp_path / "slice/unit", {"memory.max": "max", "memory.current": GIB})
    own, above = memory_groups("0::/slice/unit", tmp_path)
    assert not own.binds(16 * GIB) and above.binds(16 * GIB)
    assert limit_ram(16 * GIB, 9 * GIB, above.limit(), above.usage(), above.stat()) == (4 * GIB, 2 * GIB)
    assert above.limit_swap(8 * GIB, 2 * GIB) == (GIB, MIB)
    assert "200000 100000" in cpu_quotas("0::/slice/unit", tmp_path)


def test_a_version_1_container_finds_its_limit_at_the_top(tmp_path):
    stat = f"active_file 0\ntotal_active_file {GIB}\ntotal_inactive_file 0"
    files = {"limit_in_bytes": 4 * GIB, "usage_in_bytes": 3 * GIB, "stat": stat}
    files |= {"memsw.limit_in_bytes": 4 * GIB, "memsw.usage_in_bytes": 3 * GIB}
    write_files(tmp_path / "memory", {f"memory.{name}": text for name, text in files.items()})
    (group,) = memory_groups("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/", tmp_path)
    assert limit_ram(16 * GIB, 9 * GIB, group.limit(), group.usage(), group.stat()) == (4 * GIB, 2 * GIB)
    assert group.limit_swap(8 * GIB, 2 * GIB) == (0, 0)


def test_rates_are_taken_between_samples_and_start_afresh_with_a_new_worker():
    computer = Computer()
    sampler = Sampler(computer, iter([0, 1, 3, 4]).__next__)
    assert sampler.sample(ModelSample(7)).model.reads == 0
    computer.so_far, computer.worker = Traffic(2, 4, 6, 8, 1.0), ProcessCounters(GIB + 20, read=GIB + 10)
    sample = sampler.sample(ModelSample(7))
    assert (sample.swap_in, sample.swap_out, sample.page_ins, sample.page_outs) == (1, 2, 3, 4)
    assert (sample.stalled, sample.model.reads, sample.model.growth) == (0.5, 5, 10)
    computer.worker = ProcessCounters(3 * GIB, read=9 * GIB)
    assert sampler.sample(ModelSample(8)).model.reads == 0


def test_neither_a_failed_reading_nor_a_failed_listener_ends_the_monitor(caplog):
    computer, heard = Computer(), []
    computer.failures = 3
    with closing(Monitor(PLAIN_LAPTOP, system=computer, interval=0.01)) as monitor:
        monitor.listen(lambda samples: 1 / 0)
        monitor.listen(heard.append)
        wait_for(lambda: len(heard) >= 3)
        assert {sample.ram_used for sample in monitor.history} == {3 * GIB}
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_near_the_edge_a_sample_comes_before_it_is_due():
    computer = Computer()
    computer.now = Levels(8 * GIB, 400 * MIB, 0, 0)
    with closing(Monitor(PLAIN_LAPTOP, system=computer, interval=3600)) as monitor:
        computer.now = replace(computer.now, ram_available=100 * MIB)
        wait_for(lambda: len(monitor.history) == 2)
        assert monitor.latest.room == 100 * MIB


def test_this_computer_and_a_process_on_it_can_be_sampled():
    hardware = read_hardware()
    with closing(Monitor(hardware, lambda: ModelSample(os.getpid()))) as monitor:
        sample = monitor.latest
    assert 0 < sample.ram_used < sample.ram_total == hardware.ram_total_bytes
    assert 10 * MIB < sample.model.resident < sample.ram_total
