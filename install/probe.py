"""Takes the reading of this computer. It runs at every start, so it must be quick."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from install.computer import Computer, CudaToolkit, Nvidia, Version
from install.errors import SetupError

_CPU_FIELDS = ("model name", "flags", "CPU implementer", "CPU part", "Features", "isa")
_GPU_MAKERS = {"0x1002": "AMD", "0x8086": "Intel", "0x10de": "NVIDIA"}
_INTEL_INTEGRATED_SLOT = "0000:00:02.0"


def read_computer(venv: Path) -> Computer:
    if sys.platform not in ("darwin", "linux"):
        raise SetupError("Plimsoll runs on macOS and Linux. On Windows, use WSL 2.")
    computer = _read_mac() if sys.platform == "darwin" else _read_linux(venv)
    return replace(
        computer,
        ignore_gpu=os.environ.get("PLIMSOLL_CPU_ONLY", "0") not in ("", "0"),
        cmake_args=os.environ.get("CMAKE_ARGS", ""),
    )


def _read_mac() -> Computer:
    names = ("kern.osproductversion", "machdep.cpu.brand_string", "hw.optional.arm64")  # Intel lacks the last
    # Without the Command Line Tools, /usr/bin/c++ is a stub that opens a dialog: never run it to find out.
    developer_folder = _output("/usr/bin/xcode-select", "-p").strip()
    return parse_mac(
        sysctl=_output("/usr/sbin/sysctl", *names),
        python_machine=os.uname().machine,
        has_compiler=bool(developer_folder) and Path(developer_folder, "usr/bin").is_dir(),
    )


def parse_mac(sysctl: str, python_machine: str, has_compiler: bool) -> Computer:
    values = dict(line.split(": ", 1) for line in sysctl.splitlines() if ": " in line)
    return Computer(
        system="macos",
        machine="arm64" if values.get("hw.optional.arm64") == "1" else python_machine,
        python_machine=python_machine,
        python=tuple(sys.version_info[:2]),
        system_version=_version(values.get("kern.osproductversion", ""))[:1],
        cpu=values.get("machdep.cpu.brand_string", ""),
        has_compiler=has_compiler,
    )


def _read_linux(venv: Path) -> Computer:
    machine = os.uname().machine
    nvidia = _read_nvidia(venv / "plimsoll-nvidia.json")
    library_folders = (f"/usr/lib/{machine}-linux-gnu", "/usr/lib64", "/usr/lib")
    compilers = (os.environ.get("CXX", "").partition(" ")[0], "c++", "g++", "clang++")
    return Computer(
        system="linux",
        machine=machine,
        python_machine=machine,
        python=tuple(sys.version_info[:2]),
        system_version=_glibc_version(),
        cpu=parse_cpuinfo(_text(Path("/proc/cpuinfo"))),
        has_compiler=_first_program(compilers) is not None,
        nvidia=nvidia,
        cuda_toolkit=_read_cuda_toolkit() if nvidia else None,
        gpu_makers=read_gpu_makers(Path("/dev/dri"), Path("/sys/class/drm")),
        has_vulkan=any(Path(folder, "libvulkan.so.1").exists() for folder in library_folders),
        has_vulkan_sdk=has_vulkan_sdk(Path(os.environ.get("VULKAN_SDK", "/usr"))),
    )


def has_vulkan_sdk(prefix: Path) -> bool:
    """All that llama.cpp's Vulkan build asks for."""
    headers = ("vulkan/vulkan.h", "spirv/unified1/spirv.hpp")
    return all(Path(prefix, "include", name).exists() for name in headers) and bool(shutil.which("glslc"))


def parse_cpuinfo(cpuinfo: str) -> str:
    fields = (line.partition(":") for line in cpuinfo.splitlines())
    return "; ".join(sorted({value.strip() for name, _, value in fields if name.strip() in _CPU_FIELDS}))


def read_gpu_makers(device_nodes: Path, sysfs: Path) -> tuple[str, ...]:
    """Goes by the device nodes, because a container sees its host's GPUs in sysfs without having them."""
    makers = set()
    for node in device_nodes.glob("renderD*"):
        device = sysfs / node.name / "device"
        maker = _GPU_MAKERS.get(_text(device / "vendor").strip())
        # Intel's integrated graphics are often slower than the CPU that they sit in.
        if maker and (maker, device.resolve().name) != ("Intel", _INTEL_INTEGRATED_SLOT):
            makers.add(maker)
    return tuple(sorted(makers))


def _read_nvidia(remembered: Path) -> Nvidia | None:
    """nvidia-smi can take seconds to wake a card, so its answer is kept until driver or cards change."""
    smi = _first_program(("nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi"))
    if smi is None:
        return None
    driver = Path("/proc/driver/nvidia")
    cards = sorted(_text(card).partition("\n")[0] for card in driver.glob("gpus/*/information"))
    signs = [_text(driver / "version") or Path(smi).stat().st_mtime, *cards]
    with suppress(ValueError, KeyError):
        known = json.loads(_text(remembered))
        if known["signs"] == signs:
            return parse_nvidia_smi(known["answer"])
    answer = _output(smi, "--query-gpu=driver_version,compute_cap", "--format=csv,noheader")
    nvidia = parse_nvidia_smi(answer)
    if nvidia:
        with suppress(OSError):
            remembered.write_text(json.dumps({"signs": signs, "answer": answer}))
    return nvidia


def parse_nvidia_smi(answer: str) -> Nvidia | None:
    cards = re.findall(r"^(\d+)[\d.]*, (\d+\.\d+)\s*$", answer, re.MULTILINE)
    return Nvidia(int(cards[0][0]), tuple(_version(capability) for _, capability in cards)) if cards else None


def _read_cuda_toolkit() -> CudaToolkit | None:
    places = (os.environ.get("CUDACXX", ""), "nvcc", "/usr/local/cuda/bin/nvcc", "/opt/cuda/bin/nvcc")
    nvcc = _first_program(places)
    return parse_nvcc(str(Path(nvcc).resolve()), _output(nvcc, "--version")) if nvcc else None


def parse_nvcc(nvcc: str, answer: str) -> CudaToolkit | None:
    release = re.search(r"release (\d+\.\d+)", answer)
    return CudaToolkit(nvcc, _version(release[1])) if release else None


def read_cores_and_memory() -> tuple[int, int]:
    """What a compile may use, within a container's limits."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _version(_text(Path("/sys/fs/cgroup/cpu.max")))
    if len(quota) == 2:
        cores = min(cores, max(1, quota[0] // quota[1]))
    available = re.search(r"MemAvailable:\s+(\d+)", _text(Path("/proc/meminfo")))
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    memory = int(available[1]) * 1024 if available else total // 2
    return cores, min((memory, *_version(_text(Path("/sys/fs/cgroup/memory.max")))))


def _glibc_version() -> Version:
    try:
        return _version(os.confstr("CS_GNU_LIBC_VERSION") or "")[:2]
    except (OSError, ValueError):
        return ()


def _version(text: str) -> Version:
    return tuple(int(number) for number in re.findall(r"\d+", text))


def _first_program(names: Iterable[str]) -> str | None:
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _output(*command: str) -> str:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
