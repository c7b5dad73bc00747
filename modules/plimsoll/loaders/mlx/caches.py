"""What can be done with one sequence's cache: a list of mlx-lm's caches, one for each layer."""

import copy
from collections.abc import Iterator
from typing import Any

import mlx.core as mx
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models.cache import ArraysCache, CacheList, KVCache, QuantizedKVCache, RotatingKVCache

Cache = list[Any]

# The tokens of room that a cut-back layer may keep. Beyond that, its memory is given back.
_SPARE_ROOM = 512


def leaves(cache: Cache) -> Iterator[Any]:
    for layer in cache:
        yield from leaves(layer.caches) if isinstance(layer, CacheList) else [layer]


def arrays(cache: Cache) -> list[Any]:
    return [item for _, item in tree_flatten([layer.state for layer in cache]) if isinstance(item, mx.array)]


def duplicate(cache: Cache) -> Cache:
    """Copies no numbers: MLX arrays share their memory until one of them is written to."""
    return [_duplicate_layer(layer) for layer in cache]


def holds_keys(cache: Cache) -> bool:
    """Or only recurrent states, which do not grow."""
    return any(type(layer) is not ArraysCache for layer in leaves(cache))


def keeps_every_token(layer: Any) -> bool:
    return type(layer) in (KVCache, QuantizedKVCache)


def can_cut(layer: Any) -> bool:
    """`trim` itself reports success on a window that has wrapped, and `is_trimmable` on a chunked cache."""
    return keeps_every_token(layer) or (type(layer) is RotatingKVCache and layer.is_trimmable())


def cut(layer: Any, count: int) -> None:
    layer.trim(count)
    if keeps_every_token(layer) and not layer.empty():
        room = arrays([layer])[0].shape[2] - layer.offset
        if room > _SPARE_ROOM:
            layer.keys, layer.values = tree_map(mx.contiguous, layer.keys_and_values())
            mx.async_eval(layer.keys, layer.values)


def detach_states(cache: Cache) -> None:
    """A convolution's state is a view of the end of its input, and would keep the whole chunk in memory."""
    for layer in leaves(cache):
        if type(layer) is ArraysCache:
            layer.cache = [
                mx.contiguous(item) if isinstance(item, mx.array) else item for item in layer.cache
            ]


def quantised(cache: Cache, bits: int, group_size: int) -> Cache:
    """An empty cache like this empty one. MLX can quantise only the layers that keep every token."""

    def convert(layer: Any) -> Any:
        if isinstance(layer, CacheList):
            return CacheList(*map(convert, layer.caches))
        return QuantizedKVCache(group_size, bits) if type(layer) is KVCache else layer

    return [convert(layer) for layer in duplicate(cache)]


def _duplicate_layer(layer: Any) -> Any:
    if type(layer) not in (KVCache, QuantizedKVCache, RotatingKVCache):
        return copy.deepcopy(layer)
    twin = copy.copy(layer)  # several times faster, which counts at each token of a beam search
    twin.keys, twin.values = tree_map(copy.copy, (layer.keys, layer.values))
    return twin
