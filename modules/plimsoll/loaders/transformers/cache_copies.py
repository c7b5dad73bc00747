"""Copies of transformers' caches that share what is never changed in place."""

import copy

from transformers.cache_utils import (
    DynamicCache,
    DynamicLayer,
    DynamicSlidingWindowLayer,
    LinearAttentionAndFullAttentionLayer,
    LinearAttentionLayer,
)

# These grow by making new tensors, and keep a key and a value for every token.
_WHOLE = (DynamicLayer, LinearAttentionAndFullAttentionLayer)


def copy_cache(cache: DynamicCache) -> DynamicCache:
    shared = [
        tensor
        for layer in cache.layers
        if type(layer) in (*_WHOLE, DynamicSlidingWindowLayer)
        for tensor in (layer.keys, layer.values)
    ]
    if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in cache.layers):
        # deepcopy leaves alone what it finds in its memo.
        return copy.deepcopy(cache, {id(tensor): tensor for tensor in shared} | _states_copied(cache))
    duplicate = copy.copy(cache)
    duplicate.layers = [copy.copy(layer) for layer in cache.layers]
    return duplicate


def take_snapshot(cache: DynamicCache) -> DynamicCache:
    """Without the keys and values that cutting the sequence back will give again."""
    snapshot = copy_cache(cache)
    for layer in snapshot.layers:
        if type(layer) in _WHOLE:
            layer.keys = layer.values = None
    return snapshot


def restored(snapshot: DynamicCache, longer: DynamicCache, keep: int) -> DynamicCache:
    cache = copy_cache(snapshot)
    for layer, source in zip(cache.layers, longer.layers, strict=True):
        if type(layer) in _WHOLE and source.keys is not None:
            layer.keys, layer.values = source.keys[..., :keep, :], source.values[..., :keep, :]
    return cache


def _states_copied(cache: DynamicCache) -> dict[int, object]:
    """deepcopy is slower than `clone`, and would copy the whole of a tensor that a state is a view of."""
    return {
        id(state): state.clone()
        for layer in cache.layers
        if isinstance(layer, LinearAttentionLayer)
        for state in (*layer.conv_states.values(), *layer.recurrent_states.values())
        if state is not None
    }
