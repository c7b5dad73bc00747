"""Layers of single architectures that mlx-lm computes otherwise than transformers does."""

from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx_lm.models import ssm
from mlx_lm.models.ssm import ssm_update_kernel

from plimsoll.loaders.mlx.config import Config


def correct_layers(network: Any, config: Config) -> None:
    ssm.ssm_update_kernel = _step_of_mamba2
    architecture = config.get("model_type")
    if architecture in ("mamba", "mamba2", "falcon_mamba"):
        for layer in network.modules():
            if type(layer) is nn.RMSNorm:
                layer.eps = config.get("layer_norm_epsilon", layer.eps)
    if architecture == "mamba2" and config["n_groups"] > 1:
        for block in network.layers:
            block.mixer.norm = _GroupedNorm(block.mixer.norm, config["n_groups"])
    if architecture == "jamba":
        for block in network.layers:
            if "router" in block.feed_forward:
                block.feed_forward = _UnnormalisedExperts(block.feed_forward)
    if architecture == "glm":
        for block in network.layers:
            block.self_attn.rope.dims = int(block.self_attn.head_dim * config["partial_rotary_factor"])


def _step_of_mamba2(*arguments: Any) -> Any:
    """mlx-lm's Metal kernel deals a state out to 32 threads, and leaves out what is left over."""
    state_size = arguments[2].shape[-1]
    return (ssm.ssm_attn if state_size % 32 else ssm_update_kernel)(*arguments)


class _GroupedNorm(nn.Module):  # type: ignore[misc]
    """Mamba-2 normalises each group apart. mlx-lm normalises them as one."""

    def __init__(self, norm: Any, groups: int) -> None:
        super().__init__()
        self.weight, self.eps, self.groups = norm.weight, norm.eps, groups

    def __call__(self, x: Any, gate: Any) -> Any:
        grouped = mx.unflatten(x * nn.silu(gate), -1, (self.groups, -1))
        return mx.fast.rms_norm(grouped, None, self.eps).flatten(-2) * self.weight


class _UnnormalisedExperts(nn.Module):  # type: ignore[misc]
    """Jamba weights the chosen experts by their share among all. mlx-lm scales the shares to add up to 1."""

    def __init__(self, experts: Any) -> None:
        super().__init__()
        self.experts = experts

    def __call__(self, x: Any) -> Any:
        shares = mx.softmax(self.experts.router(x), axis=-1, precise=True)
        chosen = mx.topk(shares, self.experts.num_experts_per_tok, axis=-1)
        return self.experts(x) * chosen.sum(axis=-1, keepdims=True)
