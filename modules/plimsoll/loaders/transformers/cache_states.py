"""transformers' own cache as a flat state. A `pattern` is a cache of the same model that holds one token."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from transformers.cache_utils import (
    DummyLayer,
    DynamicCache,
    DynamicLayer,
    DynamicSlidingWindowLayer,
    LinearAttentionAndFullAttentionLayer,
    LinearAttentionLayer,
)

from plimsoll.loaders.flat_state import Form, blank_state, open_state
from plimsoll.loaders.heavy import State
from plimsoll.loaders.transformers.cache_copies import copy_cache
from plimsoll.loaders.transformers.caches import Tensor
from plimsoll.loaders.transformers.tensor_bytes import form_of, put, taken

# Any other kind, even a subclass, may hold more than is saved here.
_KNOWN = (
    DummyLayer,
    DynamicLayer,
    DynamicSlidingWindowLayer,
    LinearAttentionAndFullAttentionLayer,
    LinearAttentionLayer,
)


@dataclass(frozen=True)
class _Held:
    """Where a layer keeps a tensor."""

    holder: dict[Any, Tensor]
    key: object
    tokens: int | None = None  # that it should have, if it grows

    @property
    def tensor(self) -> Tensor:
        return self.holder[self.key]

    @property
    def form(self) -> Form:
        return form_of(self.tensor, -2, self.tokens)


def can_be_saved(cache: DynamicCache) -> bool:
    return all(type(layer) in _KNOWN for layer in cache.layers)


def export_cache(cache: DynamicCache, length: int) -> State | None:
    held = list(_tensors(cache, length))
    forms = [each.form for each in held]
    if forms != [form_of(each.tensor) for each in held]:  # such as a model that adds tokens of its own
        return None
    state, places = blank_state(length, forms)
    for each, place in zip(held, places, strict=True):
        put(each.tensor, place)
    return state


def adopted_cache(pattern: DynamicCache, length: int, state: State) -> DynamicCache:
    cache = copy_cache(pattern)
    held = list(_tensors(cache, length))
    for each, place in zip(held, open_state(state, length, [each.form for each in held]), strict=True):
        each.holder[each.key] = taken(place, each.form, each.tensor)
    for layer in cache.layers:
        if type(layer) is DynamicSlidingWindowLayer:
            layer.cumulative_length = length
    return cache


def _tensors(cache: DynamicCache, length: int) -> Iterator[_Held]:
    for layer in cache.layers:
        if isinstance(layer, DynamicLayer) and layer.is_initialized:
            tokens = min(length, layer.sliding_window - 1) if layer.is_sliding else length
            yield from (_Held(vars(layer), name, tokens) for name in ("keys", "values"))
        if isinstance(layer, LinearAttentionLayer):
            yield _Held(vars(layer), "cumulative_length_linear")
            for states in (layer.conv_states, layer.recurrent_states):
                yield from (_Held(states, index) for index, state in states.items() if state is not None)
