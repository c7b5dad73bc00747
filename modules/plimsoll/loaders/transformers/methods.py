"""Choosing the fastest way to run a model that is known to be right for it."""

import inspect

from transformers.cache_utils import DynamicCache

from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.caches import Caches, Network
from plimsoll.loaders.transformers.encoder_decoder import DecoderInTurn, EncoderDecoderCaches
from plimsoll.loaders.transformers.packed.causal import PackedCaches
from plimsoll.loaders.transformers.packed.decoder import PackedDecoder
from plimsoll.loaders.transformers.rereading import Rereading
from plimsoll.loaders.transformers.separate import SeparateCaches
from plimsoll.options.load import LoadOptions


def choose_caches(model: Network, options: LoadOptions) -> Caches:
    assert options.n_ctx
    # Our attention function is SDPA or eager, so FlashAttention runs on transformers' own caches.
    may_pack = options.attn_implementation != "flash_attention_2"
    eager = options.attn_implementation == "eager"
    if model.config.is_encoder_decoder:
        if may_pack and model.config.model_type in families.PACKED_ENCODER_DECODERS:
            return EncoderDecoderCaches(PackedDecoder(model, options.n_ctx, eager))
        return EncoderDecoderCaches(DecoderInTurn(model))
    if not _takes_a_cache(model):
        return Rereading(model)
    if may_pack and _can_pack(model) and not _windows_save_memory(model, options.n_ctx, options.n_seq):
        return PackedCaches(model, options.n_ctx, eager)
    return SeparateCaches(model)


def _takes_a_cache(model: Network) -> bool:
    return (
        model._supports_default_dynamic_cache()
        and "cache" in inspect.signature(model.forward).parameters
        and model.config.model_type not in families.UNCACHED
    )


def _can_pack(model: Network) -> bool:
    text = model.config.get_text_config()
    # A wrapper for images may number positions in its own way.
    known_wrapper = model.config is text or model.config.model_type in ("gemma3", "mistral3")
    looks_ahead = getattr(text, "use_bidirectional_attention", False)
    return text.model_type in families.PACKED and known_wrapper and not looks_ahead


def _windows_save_memory(model: Network, n_ctx: int, n_seq: int) -> bool:
    """The pool keeps every token in every layer; separate caches keep a window for each sequence."""
    layers = DynamicCache(config=model.config).layers
    return any(layer.is_sliding and layer.sliding_window * n_seq < n_ctx for layer in layers)
