"""Lets the device work on the first layers while Python still builds the graph of the later ones.

Building takes milliseconds, as long as a GPU needs for a small model's token. mlx-lm's own loop hides that by
sampling on the device, a token ahead, which our samplers and grammars cannot do.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mlx.core as mx

from plimsoll.loaders.mlx.caches import Cache

_LAYERS_SENT_AT_ONCE = 4
_MARK = "plimsoll_sends_ahead"


@contextmanager
def marked(cache: Cache) -> Iterator[None]:
    """For one call of the network. Only its cache tells the attention function which layer it serves."""
    layers = [layer for layer in cache[::_LAYERS_SENT_AT_ONCE] if hasattr(layer, "update_and_fetch")]
    for layer in layers:
        setattr(layer, _MARK, True)
    try:
        yield
    finally:
        for layer in layers:
            delattr(layer, _MARK)


def send_if_marked(layer: Any, attended: Any) -> Any:
    if hasattr(layer, _MARK):
        mx.async_eval(attended)
    return attended
