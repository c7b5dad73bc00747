"""How much memory MLX may take. Left alone, it keeps every buffer that it has ever freed."""

from dataclasses import dataclass

from plimsoll.core.hardware import Hardware
from plimsoll.core.units import GIB, MIB

CACHE_STEP = 256  # the tokens that mlx-lm grows a cache by
LOADED_AT_ONCE = 8 * MIB  # of weights as they will be held; quantising reads up to seven times that
_LEFT_TO_THE_SYSTEM = 2 * GIB
_SMALLEST_BUFFER_CACHE, _LARGEST_BUFFER_CACHE = 128 * MIB, GIB


@dataclass(frozen=True)
class MemoryLimits:
    memory_bytes: int  # above it, MLX waits for queued work to free its buffers before it queues more
    wired_bytes: int  # kept from being paged out; 0 without Metal
    buffer_cache_bytes: int  # freed buffers that are kept for reuse


def memory_limits(hardware: Hardware, recommended_working_set: int | None) -> MemoryLimits:
    """`recommended_working_set` is Metal's, or None without Metal. To wire more than that is an error."""
    total = hardware.ram_total_bytes
    memory = min(recommended_working_set or total, max(total - _LEFT_TO_THE_SYSTEM, total // 2))
    return MemoryLimits(
        memory_bytes=memory,
        wired_bytes=memory if recommended_working_set else 0,
        buffer_cache_bytes=min(max(memory // 32, _SMALLEST_BUFFER_CACHE), _LARGEST_BUFFER_CACHE),
    )
