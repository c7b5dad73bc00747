"""Sliding windows for the models whose window mlx-lm ignores: Gemma 2, Mistral, Phi-3 and others."""

from typing import Any

import mlx.nn as nn
from mlx_lm.models.cache import KVCache, RotatingKVCache

from plimsoll.loaders.mlx.caches import Cache, leaves
from plimsoll.loaders.mlx.config import Config

# In transformers these have the window in every layer, and no `layer_types` to say so.
_ALL_LAYERS_SLIDE = ("mistral", "mixtral", "phi3", "phimoe", "starcoder2", "qwen3_moe", "ministral3")


def restore_windows(network: Any, empty: Cache, config: Config, n_ctx: int) -> int | None:
    """Changes `network` and `empty`. Where it cannot, returns the length up to which the model is right."""
    window = config.get("sliding_window")
    if not isinstance(window, int) or not 0 < window < n_ctx:
        return None
    if any(type(layer) is RotatingKVCache for layer in leaves(empty)):
        return None
    if kinds := config.get("layer_types"):
        sliding = [index for index, kind in enumerate(kinds) if kind == "sliding_attention"]
    else:
        sliding = list(range(len(empty))) if config.get("model_type") in _ALL_LAYERS_SLIDE else []
    if not sliding:
        return None
    if not all(type(cache) is KVCache for cache in empty) or not all(
        "self_attn" in block for block in network.layers
    ):
        return window
    for index, block in enumerate(network.layers):
        block.self_attn = _MaskedByItsCache(block.self_attn, window if index in sliding else None)
        if index in sliding:
            empty[index] = RotatingKVCache(max_size=window)
    return None


class _MaskedByItsCache(nn.Module):  # type: ignore[misc]
    """The network makes one mask for all layers, from the first one's cache."""

    def __init__(self, attention: Any, window: int | None) -> None:
        super().__init__()
        self.attention = attention
        self.window = window

    def __call__(self, x: Any, mask: Any = None, cache: Any = None) -> Any:
        length = x.shape[1]
        # Gemma 2 computes attention itself, and does not understand the word "causal" for a mask.
        mask = cache.make_mask(length, window_size=self.window, return_array=True) if length > 1 else None
        return self.attention(x, mask, cache)
