"""A folder's config.json, put so that mlx-lm reads it as transformers does."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import transformers
from mlx_lm.utils import load_config

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders import mamba_ssm
from plimsoll.loaders.rope_scaling import stretch_rope
from plimsoll.options.load import LoadOptions

Config = dict[str, Any]

_FULL, _SLIDING = "full_attention", "sliding_attention"
_GLOBAL_HEADS = "num_global_key_value_heads"
_NOT_SCALING = ("rope_theta", "partial_rotary_factor")


def read_config(folder: Path) -> Config:
    stored = load_config(folder)
    config = _completed(mamba_ssm.translate_config(stored) or stored)
    for part in (config, config.get("text_config")):
        if isinstance(part, dict):
            _flatten_rope(part)
            _derive_missing(part)
    return config


def text_part(config: Config) -> Config:
    """The language model's own settings, which a model with a vision tower keeps apart."""
    part = config.get("text_config")
    return part if isinstance(part, dict) else config


def apply_rope_scaling(config: Config, options: LoadOptions) -> list[str]:
    """Changes the language model's settings. Returns a notice if it cannot be applied."""
    older = {"rope_theta": config.get("rope_theta"), **(config.get("rope_scaling") or {})}
    rope = config.get("rope_parameters") or older
    stretched, notice = stretch_rope(rope, options, config.get("max_position_embeddings"))
    if stretched:
        config["rope_parameters"] = stretched
        _flatten_rope(config)
    return [notice] if notice else []


def _completed(config: Config) -> Config:
    """A key that is left out has transformers' default. mlx-lm's often differs, as for tied embeddings."""
    plain = {key: value for key, value in copy.deepcopy(config).items() if "quantization" not in key}
    try:
        parsed = transformers.CONFIG_MAPPING[config["model_type"]](**plain)
        complete = parsed.to_dict()
    except Exception:
        return config  # a model, or a form of one, that only mlx-lm knows
    aliases = {alias: complete.get(name) for alias, name in parsed.attribute_map.items()}
    return _filled(config, aliases | complete)


def _filled(config: Mapping[str, Any], complete: Mapping[str, Any]) -> Config:
    known = {key: value for key, value in complete.items() if value is not None and key[0] != "_"}
    filled = known | {key: value for key, value in config.items() if value is not None or key not in known}
    filled |= {key: complete[key] for key in ("rope_parameters", "sliding_window") if key in complete}
    if isinstance(config.get("text_config"), dict) and "text_config" in known:
        filled["text_config"] = _filled(config["text_config"], known["text_config"])
    if isinstance(filled.get("text_config"), dict) and "tie_word_embeddings" in filled:
        filled["text_config"].setdefault("tie_word_embeddings", filled["tie_word_embeddings"])
    return filled


def _flatten_rope(config: Config) -> None:
    """Most of mlx-lm ignores `rope_parameters`, and reads only the keys that transformers 4 wrote."""
    rope = config.get("rope_parameters") or {}
    if isinstance(rope.get(_FULL), dict):
        if local := rope.get(_SLIDING):
            config["rope_local_base_freq"] = local["rope_theta"]
        rope = rope[_FULL]
    if "rope_theta" not in rope:
        return
    config |= {key: rope[key] for key in _NOT_SCALING if key in rope}
    config["rotary_emb_base"] = rope["rope_theta"]  # GPT-NeoX's names
    if "partial_rotary_factor" in rope:
        config["rotary_pct"] = rope["partial_rotary_factor"]
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind == "default":
        config.setdefault("rope_scaling", None)
    else:
        scaling = {key: value for key, value in rope.items() if key not in _NOT_SCALING and value is not None}
        config["rope_scaling"] = scaling | {"type": kind, "rope_type": kind}


def _derive_missing(config: Config) -> None:
    """What mlx-lm asks for, and transformers works out or has renamed."""
    match config.get("model_type"):
        case "gemma3_text" if config.get("layer_types"):
            config["sliding_window_pattern"] = _period(config["layer_types"])
        case "gemma3" | "gemma4" if "vocab_size" in text_part(config):
            config.setdefault("vocab_size", text_part(config)["vocab_size"])
        case "gemma4_text" if config.get("per_layer_config"):
            full = next(iter(config["per_layer_config"].values()))  # only full-attention layers have one
            for key, name in (("head_dim", "global_head_dim"), ("num_key_value_heads", _GLOBAL_HEADS)):
                if key in full:
                    config.setdefault(name, full[key])
        case "mamba2":
            config.setdefault("intermediate_size", config["expand"] * config["hidden_size"])
        case "lfm2":
            config.setdefault("block_dim", config["hidden_size"])
        case "gpt2":
            config.setdefault("n_ctx", config["n_positions"])
        case "gpt_bigcode":
            config["n_inner"] = config.get("n_inner") or 4 * config["n_embd"]
        case "glm4_moe" | "qwen3_moe":
            config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
        case "exaone4":
            config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
            pattern = "".join("L" if kind == _SLIDING else "G" for kind in config.get("layer_types") or ())
            if pattern:
                config["sliding_window_pattern"] = pattern if "L" in pattern else None
        case "apertus":
            config |= {"mlp_bias": False, "post_norm": False, "qk_norm": True} | config


def _period(layer_types: list[str]) -> int:
    period = layer_types.index(_FULL) + 1 if _FULL in layer_types else 0
    if not period or any((kind == _FULL) != (at % period == 0) for at, kind in enumerate(layer_types, 1)):
        raise PlimsollError(
            "mlx-lm runs Gemma 3 only with full attention in every n-th layer, and this model has another "
            "order. Load it with --loader transformers."
        )
    return period
