"""What an embedding model's worker takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.units import MIB
from plimsoll.loaders.cost import Cost, Footprint
from plimsoll.loaders.embedding import batch_tokens
from plimsoll.options.load import LoadOptions

_LLAMA_CPP_PROCESS = 70 * MIB
_TORCH_PROCESS = 420 * MIB
_BYTES_PER_WORD = 400
_ATTENTION_BLOCK = 512  # scores for more keys than this are never held at once


def placements(shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Sequence[Mapping[str, Any]]:
    return [{}]


def footprint(facts: ModelFacts, shape: ModelShape, options: LoadOptions, hardware: Hardware) -> Footprint:
    """All that grows with the longest input counts as cache, which is what the plan shortens."""
    tokens = batch_tokens(options.n_ctx or 0)
    per_token = 4 * (3 * shape.feed_forward + 6 * shape.hidden + shape.heads * _ATTENTION_BLOCK + tokens)
    words = _BYTES_PER_WORD * shape.vocabulary
    if facts.format == "gguf":
        per_token += 2 * shape.cache_values  # a decoder keeps its keys and values
        return Footprint(Cost(facts.size_bytes, tokens * per_token, 0, _LLAMA_CPP_PROCESS + words))
    in_float32 = facts.size_bytes * (1 if facts.quant == "float32" else 2)
    casting = 0 if facts.quant == "float32" else facts.size_bytes
    return Footprint(Cost(in_float32, 2 * tokens * per_token, casting, _TORCH_PROCESS + words))
