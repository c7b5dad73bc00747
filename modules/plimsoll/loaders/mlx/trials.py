"""Finding out what a network can do by building its graph, which computes nothing."""

from collections.abc import Callable
from typing import Any

import mlx.core as mx
from mlx_lm.models.cache import KVCache, RotatingKVCache

from plimsoll.loaders.mlx import batching, caches
from plimsoll.loaders.mlx.caches import Cache

_CACHE_BITS = {"q8_0": 8, "q4_0": 4}
_GROUP_SIZES = (64, 32)  # one must divide the width of a head


def vocabulary_size(network: Any, empty: Cache) -> int:
    return int(_rehearse(network, empty, 2)[0].shape[-1])


def pattern(network: Any, empty: Cache) -> Cache:
    """A cache that shows the shape and type of what each layer keeps."""
    return _rehearse(network, empty, 2)[1]


def settle_cache(network: Any, empty: Cache, cache_type: str) -> tuple[Cache, str, list[str]]:
    """The empty cache to start sequences from, the type that it really has, and any notice."""
    if not (bits := _CACHE_BITS.get(cache_type)):
        return empty, cache_type, []
    kinds = [type(layer) for layer in caches.leaves(empty)]
    if KVCache not in kinds:
        cause = "it has only sliding-window or recurrent layers"
        return empty, "f16", [_not_quantised(cache_type, cause)]
    for group_size in _GROUP_SIZES:
        candidate = caches.quantised(empty, bits, group_size)
        if _works(_rehearse, network, candidate, 2):
            notice = (
                f"The {cache_type} cache applies only to this model's full-attention layers. "
                "MLX cannot quantise that of its sliding-window layers, which stays as it is."
            )
            return candidate, cache_type, [notice] if RotatingKVCache in kinds else []
    return empty, "f16", [_not_quantised(cache_type, "its kind of attention cannot read one")]


def can_batch(network: Any, empty: Cache) -> bool:
    return batching.holds_only_attention(empty) and _works(_rehearse_batch, network, empty)


def _not_quantised(cache_type: str, cause: str) -> str:
    return f"MLX cannot give this model a {cache_type} cache, because {cause}. The cache is not quantised."


def _works(trial: Callable[..., object], *arguments: object) -> bool:
    try:
        trial(*arguments)
    except (AttributeError, TypeError, ValueError, IndexError, NotImplementedError):
        return False
    return True


def _rehearse(network: Any, empty: Cache, prompt_length: int) -> tuple[Any, Cache]:
    cache = caches.duplicate(empty)
    network(mx.zeros((1, prompt_length), mx.int32), cache=cache)
    return network(mx.zeros((1, 1), mx.int32), cache=cache), cache


def _rehearse_batch(network: Any, empty: Cache) -> None:
    # Three rows, as few other axes are that long, so that a wrong broadcast fails.
    rows = [_rehearse(network, empty, length)[1] for length in (1, 2, 4)]
    logits = network(mx.zeros((3, 1), mx.int32), cache=batching.together(rows))
    if logits.shape[:2] != (3, 1):
        raise ValueError("The rows were mixed.")
