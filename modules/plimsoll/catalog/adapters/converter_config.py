"""A config.json for llama.cpp's converter of adapters, made from a GGUF model's header."""

from typing import Any

from plimsoll.catalog.adapters.base_model import Base

# Each has been held to peft's outputs. Some other architectures need more settings, or have layers whose
# adapters llama.cpp passes over without a word.
CLASSES = {
    "gemma": "GemmaForCausalLM",
    "gemma2": "Gemma2ForCausalLM",
    "gemma3": "Gemma3ForCausalLM",
    "glm4": "Glm4ForCausalLM",
    "granite": "GraniteForCausalLM",
    "lfm2": "Lfm2ForCausalLM",
    "llama": "LlamaForCausalLM",
    "olmo2": "Olmo2ForCausalLM",
    "phi3": "Phi3ForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "qwen35": "Qwen3_5ForCausalLM",
    "qwen3moe": "Qwen3MoeForCausalLM",
    "smollm3": "SmolLM3ForCausalLM",
}
_CONFIG_KEYS = {
    "num_hidden_layers": "block_count",
    "hidden_size": "embedding_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "num_local_experts": "expert_count",
}


def config_for_converter(architecture: str, base: Base) -> dict[str, Any]:
    """It has no `model_type`, so that transformers fills in no defaults."""
    values = {key: base.settings[stored] for key, stored in _CONFIG_KEYS.items() if stored in base.settings}
    config: dict[str, Any] = {key: max(it) if isinstance(it, tuple) else it for key, it in values.items()}
    config.setdefault("num_key_value_heads", config.get("num_attention_heads"))
    if architecture == "qwen35":
        config["mtp_num_hidden_layers"] = 1  # its class insists on some, and only learns their names
    return config | {"architectures": [CLASSES[architecture]]}
