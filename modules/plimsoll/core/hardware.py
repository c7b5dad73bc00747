"""A reading of a computer. Decisions take one as an argument, so that any computer can be tested anywhere."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Gpu:
    kind: Literal["cuda", "metal"]
    name: str
    total_bytes: int
    free_bytes: int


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

    @property
    def apple_silicon(self) -> bool:
        return self.system == "Darwin" and self.machine == "arm64"
