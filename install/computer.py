"""A reading of the computer: all that the decisions in plan.py may depend on."""

from dataclasses import dataclass

Version = tuple[int, ...]


@dataclass(frozen=True)
class Nvidia:
    driver: int  # major version
    capabilities: tuple[Version, ...]  # the compute capability of each card


@dataclass(frozen=True)
class CudaToolkit:
    nvcc: str
    version: Version


@dataclass(frozen=True)
class Computer:
    system: str  # "macos" or "linux"
    machine: str  # the hardware: "arm64" or "x86_64" on a Mac, what `uname -m` says on Linux
    python_machine: str  # what this Python runs as, which differs under Rosetta
    python: Version
    system_version: Version  # of macOS, or of glibc; empty with another C library
    cpu: str  # its model and instruction sets
    has_compiler: bool
    nvidia: Nvidia | None = None  # cards with a working driver
    cuda_toolkit: CudaToolkit | None = None
    gpu_makers: tuple[str, ...] = ()  # of the GPUs that Linux can draw with
    has_vulkan: bool = False
    has_vulkan_sdk: bool = False
    ignore_gpu: bool = False  # the user's wish
    cmake_args: str = ""  # the user's own flags for llama.cpp

    @property
    def apple_silicon(self) -> bool:
        return self.system == "macos" and self.machine == "arm64"
