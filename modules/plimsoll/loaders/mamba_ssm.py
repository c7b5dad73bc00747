"""The layout of the original Mamba checkpoints (the mamba_ssm package), in transformers' terms."""

import math
from collections.abc import Mapping
from typing import Any

from plimsoll.core.errors import PlimsollError

# The original checkpoints come without a tokenizer, and were trained with this one.
TOKENIZER_REPOSITORY = "EleutherAI/gpt-neox-20b"


def is_original_layout(config: Mapping[str, Any]) -> bool:
    return "d_model" in config and "n_layer" in config and "model_type" not in config


def translate_config(config: Mapping[str, Any]) -> dict[str, Any] | None:
    """A Mamba or Mamba-2 config for transformers; None if `config` is not in the original layout.

    It names no special tokens: the original does not either, so they are the tokenizer's to give.
    """
    if not is_original_layout(config):
        return None
    mixer = config.get("ssm_cfg") or {}
    if not isinstance(mixer, dict):
        raise PlimsollError("ssm_cfg in config.json must be an object. Mend it, or fetch the model again.")
    width, expand = _count(config, "d_model"), _count(mixer, "expand", 2)
    if feature := _foreign_feature(config, mixer, width * expand):
        raise PlimsollError(
            f"This mamba_ssm checkpoint uses {feature}, which only the mamba_ssm package can run. "
            "Choose a plain Mamba or Mamba-2 model."
        )
    multiple = _count(config, "pad_vocab_size_multiple", 8)
    shared = {
        "hidden_size": width,
        "intermediate_size": width * expand,
        "num_hidden_layers": _count(config, "n_layer"),
        "vocab_size": math.ceil(_count(config, "vocab_size", 50277) / multiple) * multiple,
        "expand": expand,
        "conv_kernel": _count(mixer, "d_conv", 4),
        "time_step_rank": (
            math.ceil(width / 16) if mixer.get("dt_rank", "auto") == "auto" else _count(mixer, "dt_rank")
        ),
        "use_bias": bool(mixer.get("bias", False)),
        "use_conv_bias": bool(mixer.get("conv_bias", True)),
        "layer_norm_epsilon": 1e-5,
        "residual_in_fp32": bool(config.get("residual_in_fp32", True)),
        "tie_word_embeddings": bool(config.get("tie_embeddings", True)),
        **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id")),
    }
    if mixer.get("layer") != "Mamba2":
        return shared | {
            "model_type": "mamba",
            "architectures": ["MambaForCausalLM"],
            "state_size": _count(mixer, "d_state", 16),
        }
    head_width = _count(mixer, "headdim", 64)
    return shared | {
        "model_type": "mamba2",
        "architectures": ["Mamba2ForCausalLM"],
        "state_size": _count(mixer, "d_state", 128),
        "head_dim": head_width,
        "num_heads": width * expand // head_width,
        "n_groups": _count(mixer, "ngroups", 1),
        "chunk_size": _count(mixer, "chunk_size", 256),
        "time_step_limit": [float(limit) for limit in mixer.get("dt_limit", (0.0, math.inf))],
    }


def translate_weight_name(name: str) -> str:
    return name.replace("backbone.embedding.", "backbone.embeddings.", 1)


def _foreign_feature(config: Mapping[str, Any], mixer: Mapping[str, Any], inner_width: int) -> str | None:
    features = {
        f"layers of the kind {mixer.get('layer')}": mixer.get("layer", "Mamba1") not in ("Mamba1", "Mamba2"),
        "attention layers (attn_layer_idx)": config.get("attn_layer_idx"),
        "feed-forward layers (d_intermediate)": config.get("d_intermediate"),
        "LayerNorm (rms_norm is off)": not config.get("rms_norm", True),
        "a partly gated mixer (d_ssm)": mixer.get("d_ssm") not in (None, inner_width),
        "D_has_hdim": mixer.get("D_has_hdim"),
        "norm_before_gate": mixer.get("norm_before_gate"),
        "a mixer without a norm (rmsnorm is off)": not mixer.get("rmsnorm", True),
    }
    return next((feature for feature, used in features.items() if used), None)


def _count(settings: Mapping[str, Any], key: str, default: int | None = None) -> int:
    value = settings.get(key, default)
    if type(value) is not int or value < 1:
        raise PlimsollError(
            f"{key} in config.json must be a whole number above 0, not {value!r}. "
            "Mend it, or fetch the model again."
        )
    return value
