import pytest

from plimsoll.core.units import GIB
from plimsoll.memory.hardware import limit_cores, limit_ram, parse_cpuinfo, read_hardware
from plimsoll.memory.nvidia import visible_cards


def test_a_container_s_limit_bounds_memory_and_its_file_cache_counts_as_available():
    stat = f"anon {GIB}\nactive_file {GIB}\ninactive_file {GIB}"
    assert limit_ram(64 * GIB, 50 * GIB, str(8 * GIB), str(3 * GIB), stat) == (8 * GIB, 7 * GIB)


@pytest.mark.parametrize("limit", ["", "max", str(128 * GIB)])
def test_without_a_binding_limit_the_computer_s_figures_stand(limit):
    assert limit_ram(64 * GIB, 50 * GIB, limit, str(GIB), "") == (64 * GIB, 50 * GIB)


@pytest.mark.parametrize(
    ("allowed", "quota", "cores"),
    [(16, "", 8), (16, "max 100000", 8), (2, "", 2), (16, "350000 100000", 3), (16, "50000 100000", 1)],
)
def test_threads_follow_physical_cores_affinity_and_quota(allowed, quota, cores):
    assert limit_cores(8, allowed, quota) == cores


def test_cpuinfo_of_x86_and_arm():
    assert parse_cpuinfo("model name\t: AMD EPYC\nflags\t\t: avx2 fma\n") == ("AMD EPYC", {"avx2", "fma"})
    assert parse_cpuinfo("processor\t: 0\nFeatures\t: asimd bf16\n")[1] == {"asimd", "bf16"}


def test_this_computer_can_be_read():
    hardware = read_hardware()
    assert hardware.usable_cores >= 1 and 0 < hardware.ram_available_bytes <= hardware.ram_total_bytes


@pytest.mark.parametrize(
    ("visible", "cards"),
    [(None, "AB"), ("", ""), ("1", "B"), ("1, 0", "BA"), ("GPU-b", "B"), ("0,-1,1", "A")],
)
def test_cuda_visible_devices_hides_cards(visible, cards):
    assert visible_cards({"GPU-a1": "A", "GPU-b2": "B"}, visible) == tuple(cards)
