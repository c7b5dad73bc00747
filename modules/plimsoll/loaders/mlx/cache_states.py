"""A sequence's cache as a flat state. A `pattern` is a cache of the same network that holds a few tokens;
only its shapes and types are used, so it need never be computed."""

from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten, tree_map
from mlx_lm.models.cache import ArraysCache, RotatingKVCache

from plimsoll.loaders.flat_state import Form, blank_state, misfit, open_state
from plimsoll.loaders.heavy import State
from plimsoll.loaders.mlx import caches
from plimsoll.loaders.mlx.caches import Cache


def export_cache(cache: Cache, pattern: Cache, length: int) -> State | None:
    if not _can_be_saved(pattern):
        return None
    arrays = [array for layer in caches.leaves(cache) for array in _flat(_contents(layer))]
    forms = _expected_forms(pattern, length)
    if forms != [_form(array) for array in arrays]:  # such as a network that adds tokens of its own
        return None
    state, places = blank_state(length, forms)
    for array, place in zip(arrays, places, strict=True):
        if len(place):
            place[:] = np.asarray(array.reshape(-1).view(mx.uint8))  # NumPy has no bfloat16
    return state


def adopted_cache(pattern: Cache, length: int, state: State) -> Cache:
    if not _can_be_saved(pattern):
        raise misfit()
    forms = _expected_forms(pattern, length)
    saved = zip(forms, open_state(state, length, forms), strict=True)

    def take(like: Any) -> Any:
        if like is None:
            return None
        form, place = next(saved)
        if not len(place):
            return mx.zeros(form.shape, like.dtype)
        return mx.array(place).view(like.dtype).reshape(form.shape)

    cache = caches.duplicate(pattern)
    for layer in caches.leaves(cache):
        contents = tree_map(take, _contents(layer))
        if type(layer) is ArraysCache:
            layer.cache = contents
        elif contents:
            layer.keys, layer.values, layer.offset = contents[0], contents[1], length
            if type(layer) is RotatingKVCache:
                layer._idx = contents[2].item()
                if not 0 <= layer._idx <= layer.size():
                    raise misfit()
    mx.eval(caches.arrays(cache))
    return cache


def _can_be_saved(pattern: Cache) -> bool:
    def is_known(layer: Any) -> bool:
        if type(layer) is ArraysCache:
            return all(item is None or isinstance(item, mx.array) for item in layer.cache)
        return caches.keeps_every_token(layer) or type(layer) is RotatingKVCache

    return all(map(is_known, caches.leaves(pattern)))


def _contents(layer: Any) -> list[Any]:
    """Its arrays, nested as it has them, without the room that it keeps for more tokens."""
    if type(layer) is ArraysCache:
        return list(layer.cache)
    if layer.empty():
        return []
    if caches.keeps_every_token(layer):
        return list(layer.keys_and_values())
    # The ring is kept as it has turned: in another order, attention would round differently.
    surplus = layer.keys.shape[2] - layer.max_size  # what a chunk has left beyond the window
    ring = [layer._trim(surplus, part) if surplus > 0 else part for part in layer.keys_and_values()]
    return [*ring, mx.array(min(layer._idx, layer.max_size))]


def _expected_forms(pattern: Cache, length: int) -> list[Form]:
    forms = []
    for layer in caches.leaves(pattern):
        tokens = min(length, layer.max_size) if type(layer) is RotatingKVCache else length
        for array in _flat(_contents(layer)):
            grows = type(layer) is not ArraysCache and array.ndim
            forms.append(_form(array, tokens if grows else None))
    return forms


def _flat(contents: list[Any]) -> list[Any]:
    return [array for _, array in tree_flatten(contents) if array is not None]


def _form(array: Any, tokens: int | None = None) -> Form:
    shape = tuple(array.shape)
    return Form(
        str(array.dtype), array.itemsize, shape if tokens is None else (*shape[:2], tokens, *shape[3:])
    )
