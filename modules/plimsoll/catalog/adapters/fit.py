"""Whether an adapter's matrices fit a model's, from the headers of both."""

import re

from plimsoll.catalog.adapters.base_model import Base
from plimsoll.catalog.adapters.reading import GGUF_EMBEDDING, AdapterFacts, Dimensions
from plimsoll.core.model import ModelFacts

SENSES = re.compile(r"vision|visual|audio|multi_?modal|connector|projector")
_BLOCK = re.compile(r"(?:layers|h|blk)\.(\d{1,9})\.(.+)")
# Enough to refuse the usual ones before a conversion, after which every layer is checked.
_GGUF_NAMES = {
    **{"embed_tokens": GGUF_EMBEDDING, "lm_head": "output", "self_attn.o_proj": "attn_output"},
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in ("q", "k", "v", "qkv")},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}
_READ_THE_STREAM = ("q_proj", "k_proj", "v_proj", "qkv_proj", "gate_proj", "up_proj")
_WRITE_TO_THE_STREAM = ("o_proj", "down_proj")
_STORED_TRANSPOSED = ("gpt2", "openai-gpt")


def misfit(adapter: AdapterFacts, facts: ModelFacts, base: Base) -> str | None:
    """What shows for certain that it was made for another model."""
    if adapter.architecture and adapter.architecture != facts.architecture:
        return f"its architecture is {adapter.architecture}, and the model's is {facts.architecture}"
    kinds = {name.rpartition(".")[2] for name in base.matrices} | {"lm_head"}  # which may be tied
    for layer, dimensions in adapter.layers.items():
        block = _BLOCK.fullmatch(layer)
        if block and facts.n_layers and int(block[1]) >= facts.n_layers:
            return f"it changes {layer}, and the model has only {facts.n_layers} layers"
        if facts.format == "gguf" and adapter.config:
            stored = f"blk.{block[1]}.{_GGUF_NAMES.get(block[2])}" if block else _GGUF_NAMES.get(layer, "")
        else:
            stored = layer
            is_missing = (
                layer.rpartition(".")[2] not in kinds if adapter.config else layer not in base.matrices
            )
            if base.matrices and is_missing:
                return f"it changes {layer}, which the model does not have"
        outputs, inputs = base.matrices.get(stored, (None, None))
        if layer in adapter.embeddings or (block and facts.format != "gguf" and _is_transposed(facts)):
            outputs, inputs = inputs, outputs
        if block and base.hidden and not facts.encoder_decoder:  # known even where the weights are packed
            inputs = inputs or (base.hidden if _is_usual(block[2], _READ_THE_STREAM) else None)
            outputs = outputs or (base.hidden if _is_usual(block[2], _WRITE_TO_THE_STREAM) else None)
        if difference := _difference(layer, dimensions, outputs, inputs):
            return difference
    return None


def _is_transposed(facts: ModelFacts) -> bool:
    return facts.architecture in _STORED_TRANSPOSED and facts.format != "mlx"


def _is_usual(layer: str, endings: tuple[str, ...]) -> bool:
    return layer in _GGUF_NAMES and layer.endswith(endings)


def _difference(layer: str, own: Dimensions, outputs: int | None, inputs: int | None) -> str | None:
    for what, its, models in (("inputs", own[1], inputs), ("outputs", own[0], outputs)):
        if models not in (None, its):
            return f"its {layer} has {its:,} {what}, and the model's has {models:,}"
    return None
