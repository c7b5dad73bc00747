"""What a loader says a model will cost. Each loader's package has a light `cost` module of this form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.units import MIB
from plimsoll.options.load import LoadOptions

# Snapshots that the worker keeps of a cache that cannot rewind.
CHECKPOINTS = 8
# What a draft model reads in one step. It is small, so that catching up with a prompt does not hold up Stop.
DRAFT_BATCH = 64
_PIXELS = 96 * MIB
BYTES_PER_CACHE_VALUE: Mapping[str, float] = {"f16": 2.0, "q8_0": 34 / 32, "q4_0": 18 / 32}


@dataclass(frozen=True)
class Cost:
    """The parts of the worker's peak, in bytes."""

    weights: int = 0
    cache: int = 0  # keys and values, or recurrent state
    compute: int = 0  # working buffers, or what loading takes beyond the rest if that is more
    runtime: int = 0  # Python, the libraries and the driver

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.compute + self.runtime

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.weights + other.weights,
            self.cache + other.cache,
            self.compute + other.compute,
            self.runtime + other.runtime,
        )


def looking_bytes(tower_bytes: int) -> int:
    """A picture's pixels and the tower's activations. The larger towers also take more patches at once."""
    return _PIXELS + tower_bytes // 2 if tower_bytes else 0


@dataclass(frozen=True)
class Footprint:
    host: Cost
    gpu: Cost = Cost()  # on Apple silicon, that part of the same memory which Metal holds
    gpu_layers: int = 0
    layers: int = 0  # as the loader counts them


class CostModel(Protocol):
    """Pure. `hardware.gpus` holds only those that the loader can reach."""

    def placements(
        self, shape: ModelShape, options: LoadOptions, hardware: Hardware
    ) -> Sequence[Mapping[str, Any]]:
        """Values for the options that say where and how the weights lie, where the user gave none.

        At least one. The fastest comes first, and each takes less of the GPU than the one before.
        """

    def footprint(
        self, facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware
    ) -> Footprint:
        """With the context full. `options` has a context, a cache type, and one of the placements."""
