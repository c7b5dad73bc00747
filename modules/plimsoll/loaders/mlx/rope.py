"""Rotary scaling as transformers does it, where mlx-lm ignores it or does it otherwise."""

import math
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_unflatten
from mlx_lm.models import rope_utils

from plimsoll.loaders.mlx.config import Config


def fit_scaling_to_context(config: Config, n_ctx: int) -> list[str]:
    """Call it before the network is built. Two kinds of scaling change with the length of the text."""
    scaling = config.get("rope_scaling") or {}
    if _kind(scaling) == "dynamic" and n_ctx <= config.get("max_position_embeddings", 0):
        config["rope_scaling"] = config["rope_parameters"] = None  # up to that length it changes nothing
    if _kind(scaling) != "longrope":
        return []
    short = scaling.get("original_max_position_embeddings") or config["original_max_position_embeddings"]
    if n_ctx <= short:
        config["rope_scaling"] = scaling | {"long_factor": scaling["short_factor"]}  # mlx-lm reads only these
        return []
    return [
        f"With a context above {short:,} tokens, this model uses its long-context position settings for "
        f"short texts too. Load it with --n-ctx {short} for the best answers to those."
    ]


def correct_scaling(network: Any, config: Config) -> None:
    scaling = config.get("rope_scaling") or {}
    if _kind(scaling) not in ("linear", "dynamic", "llama3", "yarn", "longrope"):
        return
    ropes = {
        path: layer for path, layer in network.named_modules() if path.endswith((".rope", ".rotary_emb"))
    }
    if ropes and all(type(rope) is nn.RoPE and rope.scale == 1 for rope in ropes.values()):
        longest = config.get("max_position_embeddings")
        ropes = {
            path: rope_utils.initialize_rope(rope.dims, rope.base, rope.traditional, scaling, longest)
            for path, rope in ropes.items()
        }
        network.update_modules(tree_unflatten(list(ropes.items())))
    for rope in ropes.values():
        if type(rope) is rope_utils.YarnRoPE:
            rope.mscale = scaling.get("attention_factor") or rope.mscale
            if scaling.get("truncate") is False:
                rope._freqs = _untruncated_yarn(rope.dims, config["rope_theta"], scaling)
        elif type(rope) is rope_utils.SuScaledRoPE:
            rope._scale = scaling.get("attention_factor") or rope._scale


def _kind(scaling: Config) -> str | None:
    return scaling.get("rope_type") or scaling.get("type")


def _untruncated_yarn(dims: int, base: float, scaling: Config) -> Any:
    """mlx-lm always rounds the ends of YaRN's ramp to whole dimensions. gpt-oss was trained without that."""

    def pair_that_turns(times: float) -> float:
        wavelength = scaling["original_max_position_embeddings"] / times
        return dims / 2 * math.log(wavelength / math.tau, base)

    low = max(pair_that_turns(scaling.get("beta_fast") or 32), 0)
    high = min(pair_that_turns(scaling.get("beta_slow") or 1), dims - 1)
    pairs = mx.arange(dims // 2, dtype=mx.float32)
    stretched = mx.clip((pairs - low) / max(high - low, 0.001), 0, 1)
    return base ** (2 * pairs / dims) / (1 - stretched + stretched / scaling["factor"])
