"""A GGUF model's shape, from its header alone."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from plimsoll.catalog.inspecting.gguf_header import BadHeader, Tensor, Value, read_header
from plimsoll.catalog.shards import shard_names
from plimsoll.core.shape import Layer, ModelShape
from plimsoll.core.units import GIB

# By ggml_type: those that a loader treats in a way of their own.
_TYPE_NAMES = {
    2: "Q4_0",
    8: "Q8_0",
    10: "Q2_K",
    12: "Q4_K",
    13: "Q5_K",
    14: "Q6_K",
    20: "IQ4_NL",
    39: "MXFP4",
}
_RECURRENT = re.compile(r"\.(ssm_|shortconv|time_mix)")
_MOST_LAYERS = 1024
_CACHE_BLOCK = 32
_ON_DEMAND_ABOVE = 4 * GIB


def read_gguf_shape(path: Path) -> ModelShape:
    """Raises BadHeader or OSError."""
    headers = [read_header(path.with_name(name)) for name in shard_names(path.name)]
    metadata = headers[0].metadata
    prefix = f"{metadata.get('general.architecture')}."
    settings = _Settings({key.removeprefix(prefix): value for key, value in metadata.items()})
    count = settings.number("block_count")
    if not (0 < count <= _MOST_LAYERS and settings.number("embedding_length")):
        raise BadHeader("does not give the model's dimensions")
    tensors = [tensor for header in headers for tensor in header.tensors]
    blocks: list[list[Tensor]] = [[] for _ in range(count)]
    embeddings, output = [], []
    for tensor in tensors:
        if (block := re.match(r"blk\.(\d{1,4})\.", tensor.name)) and int(block[1]) < count:
            blocks[int(block[1])].append(tensor)
        elif "token_embd" in tensor.name:
            embeddings.append(tensor)
        else:
            output.append(tensor)
    tied = not any(tensor.name == "output.weight" for tensor in output)
    by_type: Counter[str] = Counter()
    for tensor in tensors:
        if len(tensor.shape) > 1 and (tied or tensor not in embeddings):
            by_type[_TYPE_NAMES.get(tensor.ggml_type, "other")] += tensor.size_bytes
    experts = settings.number("expert_used_count") * (
        settings.number("expert_feed_forward_length") or settings.number("feed_forward_length")
    )
    return ModelShape(
        layers=tuple(_layer(settings, index, count, block) for index, block in enumerate(blocks)),
        input_bytes=_bytes(embeddings),
        output_bytes=_bytes(output),
        tied=tied,
        cache_quantises=all(size % _CACHE_BLOCK == 0 for size in _head_sizes(settings, 0)),
        on_demand_bytes=_bytes(
            [t for t in embeddings if "per_layer" in t.name and t.size_bytes > _ON_DEMAND_ABOVE]
        ),
        declared_window=settings.number("attention.sliding_window"),
        input_type=_TYPE_NAMES.get(embeddings[0].ggml_type, "other") if embeddings else "",
        parameters=sum(math.prod(tensor.shape) for tensor in tensors),
        bytes_by_type=dict(by_type),
        largest_tensor_bytes=max((tensor.size_bytes for tensor in tensors), default=0),
        hidden=settings.number("embedding_length"),
        feed_forward=max(experts, settings.number("feed_forward_length"), settings.number("ssm.inner_size")),
        heads=settings.number("attention.head_count"),
        vocabulary=settings.number("vocab_size")
        or max((max(t.shape, default=0) for t in embeddings), default=0),
    )


class _Settings:
    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values

    def number(self, key: str, layer: int | None = None, default: int = 0) -> int:
        """A setting may list a figure for each layer. With no `layer`, that gives the largest."""
        value = self._values.get(key, default)
        values = value if isinstance(value, tuple) else (value,)
        if layer is not None and len(values) > 1:
            values = values[layer : layer + 1]
        return max((max(0, item) for item in values if isinstance(item, int)), default=default)


def _layer(settings: _Settings, index: int, count: int, tensors: Sequence[Tensor]) -> Layer:
    names = " ".join(tensor.name for tensor in tensors)
    recurrent = bool(_RECURRENT.search(names))
    # Some recurrent layers have a tensor named attn_qkv; one that really attends as well has an output.
    attends = not recurrent or ".attn_output" in names
    shares_an_earlier_cache = index >= count - settings.number("attention.shared_kv_layers")
    only_drafts = index >= count - settings.number("nextn_predict_layers")
    return Layer(
        weight_bytes=_bytes(tensors),
        expert_bytes=_bytes([tensor for tensor in tensors if re.search(r"_(ch)?exps\b", tensor.name)]),
        cache_values=_cache_values(settings, index)
        if attends and not (shares_an_earlier_cache or only_drafts)
        else 0,
        state_values=_state_values(settings) if recurrent else 0,
    )


def _cache_values(settings: _Settings, index: int) -> int:
    heads = settings.number("attention.head_count", index)
    return settings.number("attention.head_count_kv", index, default=heads) * sum(
        _head_sizes(settings, index)
    )


def _head_sizes(settings: _Settings, index: int) -> tuple[int, int]:
    heads = settings.number("attention.head_count", index)
    usual_size = settings.number("embedding_length") // heads if heads else 0
    key, value = (
        settings.number(f"attention.{part}_length", default=usual_size) for part in ("key", "value")
    )
    if settings.number("attention.sliding_window_pattern", index) == 1:
        key = settings.number("attention.key_length_swa", default=key)
        value = settings.number("attention.value_length_swa", default=value)
    if settings.number("attention.key_length_mla"):
        value = 0  # latent attention keeps one compressed vector, which serves as both
    return key, value


def _state_values(settings: _Settings) -> int:
    hidden = settings.number("embedding_length")
    if head_size := settings.number("wkv.head_size"):
        return hidden * (head_size + settings.number("token_shift_count", default=2))
    if length := settings.number("shortconv.l_cache"):
        return hidden * (length - 1)
    inner, state = settings.number("ssm.inner_size"), settings.number("ssm.state_size")
    convolved = inner + 2 * settings.number("ssm.group_count") * state
    return max(0, settings.number("ssm.conv_kernel") - 1) * convolved + inner * state


def _bytes(tensors: Sequence[Tensor]) -> int:
    return sum(tensor.size_bytes for tensor in tensors)
