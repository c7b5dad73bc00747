"""One pass over the weights for the next token of several sequences.

mlx-lm's own batch pads every sequence to the longest, copies them all whenever one joins or leaves, and
cannot be quantised. Here each sequence keeps its cache, and only attention runs row by row.
"""

import sys
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
from mlx_lm.models import base
from mlx_lm.models.cache import RotatingKVCache

from plimsoll.loaders.mlx import head_start
from plimsoll.loaders.mlx.caches import Cache, keeps_every_token


def holds_only_attention(cache: Cache) -> bool:
    return all(keeps_every_token(layer) or type(layer) is RotatingKVCache for layer in cache)


def route_attention(network: Any) -> None:
    """mlx-lm has no hook for attention, so its function is replaced where the network's code imported it."""
    for name in {type(layer).__module__ for layer in network.modules()}:
        module = sys.modules[name]
        if getattr(module, "scaled_dot_product_attention", None) is base.scaled_dot_product_attention:
            vars(module)["scaled_dot_product_attention"] = _attend


def together(caches: Sequence[Cache]) -> Cache:
    """A cache for one call of the network, with one token of each sequence."""
    offsets: dict[tuple[int, ...], Any] = {}
    layers = []
    for rows in zip(*caches, strict=True):
        positions = tuple(row.offset for row in rows)
        if positions not in offsets:
            offsets[positions] = mx.array(positions)
        layers.append(_Layer(rows, offsets[positions]))
    return layers


class _PerRow:
    """Stands where the network expects an array, and makes any use but attention fail aloud."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items


class _Layer:
    def __init__(self, rows: Sequence[Any], offset: Any) -> None:
        self._rows = rows
        self.offset = offset

    def make_mask(self, length: int, **settings: Any) -> _PerRow | None:
        masks = [row.make_mask(length, **settings) for row in self._rows]
        return None if all(mask is None for mask in masks) else _PerRow(masks)

    def update_and_fetch(self, keys: Any, values: Any) -> tuple[_PerRow, _PerRow]:
        count = len(self._rows)
        new = zip(self._rows, mx.split(keys, count), mx.split(values, count), strict=True)
        fetched = [(row, *row.update_and_fetch(key, value)) for row, key, value in new]
        return _PerRow([(row, key) for row, key, _ in fetched]), _PerRow([value for _, _, value in fetched])


def _attend(
    queries: Any, keys: Any, values: Any, cache: Any, scale: float, mask: Any, sinks: Any = None
) -> Any:
    return head_start.send_if_marked(cache, _attend_by_row(queries, keys, values, cache, scale, mask, sinks))


def _attend_by_row(
    queries: Any, keys: Any, values: Any, cache: Any, scale: float, mask: Any, sinks: Any = None
) -> Any:
    if not isinstance(keys, _PerRow):
        return base.scaled_dot_product_attention(queries, keys, values, cache, scale, mask, sinks)
    count = len(keys.items)
    masks = [None] * count if mask is None else mask.items
    rows = zip(mx.split(queries, count), keys.items, values.items, masks, strict=True)
    return mx.concatenate(
        [
            base.scaled_dot_product_attention(query, key, value, row, scale, row_mask, sinks)
            for query, (row, key), value, row_mask in rows
        ]
    )
