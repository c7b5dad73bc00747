import os
import sys

import pytest

from install.checkout import cache_folder
from install.computer import Nvidia
from install.probe import has_vulkan_sdk, parse_cpuinfo, parse_nvidia_smi, read_computer, read_gpu_makers
from plimsoll.core.folders import Folders
from tests.install.computers import RYZEN_CPUINFO


def test_the_cpu_reading_holds_its_instructions_but_not_its_clock_or_cores():
    busier = RYZEN_CPUINFO.replace("2200.000", "4700.000") * 2
    assert parse_cpuinfo(busier) == parse_cpuinfo(RYZEN_CPUINFO)
    assert parse_cpuinfo(RYZEN_CPUINFO.replace(" avx2", "")) != parse_cpuinfo(RYZEN_CPUINFO)


@pytest.mark.parametrize(
    "answer", ["", "No devices were found\n", "Failed to initialize NVML: Driver/library version mismatch\n"]
)
def test_a_driver_that_does_not_answer_is_no_card(answer):
    assert parse_nvidia_smi(answer) is None


@pytest.mark.parametrize(
    ("slot", "vendor", "has_node", "makers"),
    [
        ("0000:03:00.0", "0x1002", True, ("AMD",)),
        ("0000:03:00.0", "0x8086", True, ("Intel",)),
        ("0000:00:02.0", "0x8086", True, ()),  # integrated
        ("0000:00:01.0", "0x1af4", True, ()),  # a virtual machine's
        ("0000:03:00.0", "0x1002", False, ()),  # the host's, seen from a container
    ],
)
def test_gpu_makers(tmp_path, slot, vendor, has_node, makers):
    for folder in (slot, "dri", "drm/renderD128"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / slot / "vendor").write_text(f"{vendor}\n")
    (tmp_path / "drm/renderD128/device").symlink_to(tmp_path / slot)
    if has_node:
        (tmp_path / "dri/renderD128").touch()
    assert read_gpu_makers(tmp_path / "dri", tmp_path / "drm") == makers


def test_compiling_for_vulkan_needs_the_spirv_headers_too(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in ("bin/glslc", "include/vulkan/vulkan.h", "include/spirv/unified1/spirv.hpp"):
        assert not has_vulkan_sdk(tmp_path)
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch(0o755)
    assert has_vulkan_sdk(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA cards are looked for on Linux only")
def test_nvidia_smi_is_asked_once(tmp_path, monkeypatch):
    smi = tmp_path / "nvidia-smi"
    smi.write_text('#!/bin/sh\necho asked >> "$0.log"\necho "580.65.06, 8.9"\n')
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert [read_computer(tmp_path).nvidia for _ in range(2)] == [Nvidia(580, ((8, 9),))] * 2
    assert smi.with_suffix(".log").read_text() == "asked\n"


@pytest.mark.parametrize("variables", [{}, {"XDG_CACHE_HOME": "/x y"}, {"PLIMSOLL_CACHE_DIR": "/z"}])
def test_the_cache_folder_is_the_apps(monkeypatch, variables):
    for name in ("XDG_CACHE_HOME", "PLIMSOLL_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cache_folder() == Folders.locate().cache
