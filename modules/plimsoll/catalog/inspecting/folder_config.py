"""What a folder's config.json says of its layers, under the many names that families give each figure."""

from collections.abc import Mapping
from typing import Any, Final

from plimsoll.catalog.inspecting.inspection import positive
from plimsoll.loaders.mamba_ssm import translate_config

# transformers leaves these out of a file where they are the family's defaults.
_DEFAULTS: Final[Mapping[str, Mapping[str, int]]] = {
    "gemma2": {"sliding_window": 4096, "sliding_window_pattern": 2},
    "gemma3_text": {
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "vocab_size": 262_208,
    },
    "cohere2": {"sliding_window_pattern": 4},
    "mistral": {"sliding_window": 4096},
}
_ONLY_RECURRENT = ("mamba", "mamba2", "falcon_mamba", "rwkv", "rwkv7", "xlstm")
_LETTERS: Final[Mapping[str, str]] = {"M": "mamba", "*": "attention"}
_RECURRENT_KINDS = ("mamba", "linear_attention", "conv", "recurrent", "hybrid")
_KINDS_WITHOUT_A_CACHE = ("mamba", "linear_attention", "conv", "recurrent", "mlp", "moe")


class FolderConfig:
    """Of the language model, if the folder holds more. A figure that is absent or absurd is 0."""

    def __init__(self, written: Mapping[str, Any]) -> None:
        text = translate_config(written) or written.get("text_config")
        values = {**written, **text} if isinstance(text, dict) else written
        self.family = str(values.get("model_type", ""))
        self._values = {**_DEFAULTS.get(self.family, {}), **values}
        self.encoder_decoder = values.get("is_encoder_decoder") is True
        self.tied = values.get("tie_word_embeddings") is not False
        self.hidden = self.number("hidden_size", "d_model", "n_embd", "n_embed")
        self.heads = self.number(
            "num_attention_heads", "decoder_attention_heads", "n_head", "n_heads", "num_heads"
        )
        self.layer_count = self.number(
            "num_decoder_layers", "decoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"
        ) or len(self._list("layers_block_type", "layer_types"))
        self.experts = self.number("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
        settings = values.get("quantization") or values.get("quantization_config")
        self.quantisation, self.bits = "", 0
        if isinstance(settings, dict):
            method = "mlx" if values.get("quantization") else settings.get("quant_method", "bitsandbytes")
            self.quantisation = str(method).lower()
            self.bits = positive(settings.get("bits")) or (
                4 if settings.get("load_in_4bit") or self.quantisation == "mxfp4" else 8
            )
        self.dtype = str(values.get("dtype") or values.get("torch_dtype") or "float32")

    def number(self, *keys: str) -> int:
        return next(filter(None, (positive(self._values.get(key)) for key in keys)), 0)

    @property
    def feed_forward(self) -> int:
        dense = self.number("intermediate_size", "d_ff", "ffn_dim", "decoder_ffn_dim", "n_inner")
        dense = dense or 4 * self.hidden
        expert = self.number("moe_intermediate_size") or dense
        return max(dense, self.number("num_experts_per_tok") * expert if self.experts else 0)

    @property
    def head_width(self) -> int:
        return self.number("head_dim", "d_kv", "kv_channels") or self.hidden // max(1, self.heads)

    @property
    def cache_values(self) -> int:
        if rank := self.number("kv_lora_rank"):
            return rank + self.number("qk_rope_head_dim")
        if self._values.get("multi_query") and not self._values.get("new_decoder_architecture"):
            return 2 * self.head_width
        return 2 * self.head_width * (self.number("num_key_value_heads", "num_kv_heads") or self.heads)

    @property
    def expanded_values(self) -> int:
        if not self.number("kv_lora_rank"):
            return 0
        value = self.number("v_head_dim") or self.head_width
        return self.heads * (self.number("qk_nope_head_dim") + self.number("qk_rope_head_dim") + value)

    def window(self, index: int) -> int | None:
        size = self.number("sliding_window", "attention_chunk_size", "attention_window_size")
        if index < len(kinds := self._list("layer_types", "layers_block_type")):
            slides = kinds[index] in ("sliding_attention", "chunked_attention")
        elif period := self.number("sliding_window_pattern"):
            slides = (index + 1) % period != 0
        elif "use_sliding_window" in self._values:
            slides = bool(self._values["use_sliding_window"]) and (
                self.family == "qwen3_moe" or index >= self.number("max_window_layers")
            )
        else:
            slides = True
        return size if size and slides else None

    def attends(self, index: int) -> bool:
        return self._kind(index) not in _KINDS_WITHOUT_A_CACHE

    def recurs(self, index: int) -> bool:
        return self._kind(index) in _RECURRENT_KINDS

    def recurrence(self) -> tuple[int, int] | None:
        """A layer's state, and the values that its scan holds for each token; None for an unknown kind."""
        if length := self.number("conv_L_cache"):
            return self.hidden * length, 0
        if heads := self.number("linear_num_value_heads"):
            key, value = self.number("linear_key_head_dim"), self.number("linear_value_head_dim")
            convolved = 2 * key * self.number("linear_num_key_heads") + heads * value
            return (
                convolved * (self.number("linear_conv_kernel_dim") or 4) + heads * key * value,
                6 * heads * (key + value),
            )
        if not (state := self.number("state_size", "mamba_d_state", "ssm_state_size")):
            return None
        inner = (
            self.number("mamba_d_ssm")
            or self.number("mamba_num_heads") * self.number("mamba_head_dim")
            or self.hidden * (self.number("expand", "mamba_expand") or 2)
        )
        groups = self.number("n_groups", "mamba_n_groups")
        kept = (inner + 2 * groups * state) * (
            self.number("conv_kernel", "mamba_d_conv") or 4
        ) + inner * state
        if not (heads := self.number("mamba_n_heads", "mamba_num_heads", "num_heads")):
            return kept, 4 * inner * state  # the first Mamba spells its state out for each token
        chunk = self.number("chunk_size", "mamba_chunk_size") or 256
        return kept, 4 * heads * (chunk + state) + 6 * inner

    def _kind(self, index: int) -> str:
        if self.family in _ONLY_RECURRENT:
            return "recurrent"
        if self.family == "falcon_h1":
            return "hybrid"
        if index < len(kinds := self._list("layer_types", "layers_block_type")):
            return str(kinds[index])
        if isinstance(letters := self._values.get("hybrid_override_pattern"), str):
            return _LETTERS.get(letters[index : index + 1], "mlp")
        if period := self.number("attn_layer_period"):
            attends = index % period == self.number("attn_layer_offset")
        elif period := self.number("full_attention_interval"):
            attends = (index + 1) % period == 0
        else:
            listed = self._list("attn_layer_indices", "full_attn_idxs")
            attends = not listed or index in listed
        return "attention" if attends else "recurrent"

    def _list(self, *keys: str) -> list[Any]:
        return next((value for key in keys if isinstance(value := self._values.get(key), list)), [])
