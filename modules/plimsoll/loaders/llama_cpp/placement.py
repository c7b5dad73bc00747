"""How many layers go on the GPU when the memory plan has not said: on a GPU that only llama.cpp can read."""

from dataclasses import dataclass

from plimsoll.core.units import MIB
from plimsoll.loaders.cost import BYTES_PER_CACHE_VALUE

# Compute buffers and the driver's own needs, on each GPU.
_RESERVE_BYTES = 768 * MIB


@dataclass(frozen=True)
class Shape:
    layers: int  # llama.cpp counts the output layer too
    weight_bytes: int
    cache_values_per_token: int  # keys and values, over all layers


def automatic_gpu_layers(shape: Shape, n_ctx: int, cache_type: str, free_bytes: list[int]) -> int:
    """As many as fit, and never none where there is a GPU. `free_bytes` has an entry for each GPU."""
    if not free_bytes:
        return 0
    cache_bytes = shape.cache_values_per_token * n_ctx * BYTES_PER_CACHE_VALUE[cache_type]
    room = sum(max(0, free - _RESERVE_BYTES) for free in free_bytes)
    return max(1, min(shape.layers, int(room * shape.layers / (shape.weight_bytes + cache_bytes))))
