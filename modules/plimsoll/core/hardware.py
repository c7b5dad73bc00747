"""A reading of a computer. Decisions take one as an argument, so that any computer can be tested anywhere."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    kind: str  # "cuda" or "metal"; or, for one that only a loader can read, "vulkan", "rocm", ...
    name: str
    total_bytes: int
    free_bytes: int
    shares_ram: bool = False


@dataclass(frozen=True)
class Program:
    name: str
    bytes: int


@dataclass(frozen=True)
class Hardware:
    system: str  # "Darwin" or "Linux"
    machine: str  # "arm64", "aarch64" or "x86_64"
    cpu: str
    usable_cores: int  # physical (on a Mac, performance) cores that this process may use
    ram_total_bytes: int
    ram_available_bytes: int
    swap_total_bytes: int = 0
    cpu_features: frozenset[str] = frozenset()
    gpus: tuple[Gpu, ...] = ()
    ram_reclaimable_bytes: int = 0  # on macOS: in use, but to be had by dropping or compressing it
    metal_limit_bytes: int | None = None  # Metal's recommended working set, once a loader has read it
    lock_limit_bytes: int | None = None  # the most that mlock can lock; None for no limit

    @property
    def apple_silicon(self) -> bool:
        return self.system == "Darwin" and self.machine == "arm64"

    @property
    def unified_memory(self) -> bool:
        return self.apple_silicon or any(gpu.shares_ram for gpu in self.gpus)
