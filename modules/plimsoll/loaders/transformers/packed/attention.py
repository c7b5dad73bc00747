"""The attention function that transformers calls for a packed row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from plimsoll.loaders.heavy import MOST_DRAFTED
from plimsoll.loaders.transformers.caches import Network, Tensor
from plimsoll.loaders.transformers.packed.groups import Group
from plimsoll.loaders.transformers.packed.pool import Index, Pool, beside

_NAME = "plimsoll_packed"


@dataclass(frozen=True)
class Reading:
    """How one kind of attention uses its pool in one step."""

    pool: Pool
    new_cells: Index | None  # where the keys and values that the module has computed belong
    groups: Sequence[Group]


@dataclass(frozen=True)
class Row:
    """Passed to the model as `packed_row`, which hands it down to each attention module."""

    own: Reading
    eager: bool
    source: Reading | None = None
    cross_attention: frozenset[Network] = frozenset()  # the modules that read `source`


def install(model: Network) -> None:
    transformers.AttentionInterface.register(_NAME, _attention)
    # transformers makes no masks for a name that it has no mask function for, which suits us.
    for module in model.modules():
        if isinstance(module, transformers.PreTrainedModel):
            module.config._attn_implementation = _NAME


def _attention(
    module: Network, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **settings: Any
) -> tuple[Tensor, None]:
    row: Row | None = settings.get("packed_row")
    if row is None:  # an encoder, which has no cache
        assert not module.is_causal, "This family does not hand the packed row down to its attention."
        return sdpa_attention_forward(module, query, key, value, mask, **settings)[0], None
    reading = row.source if row.source and module in row.cross_attention else row.own
    if reading.new_cells is not None:
        reading.pool.write(module.layer_idx, reading.new_cells, key[0], value[0])
    output = attend(reading, module.layer_idx, query[0].transpose(0, 1), row.eager, settings)
    return output[None].contiguous(), None


def attend(reading: Reading, layer: int, queries: Tensor, eager: bool, settings: Mapping[str, Any]) -> Tensor:
    """Once the pool has the layer's new keys and values. `queries` and result: (token, head, width)."""
    stored, groups = reading.pool.layer(layer), reading.groups
    if len(groups) == 1 and groups[0].places == list(range(queries.shape[0])):
        return _attend(groups[0], queries, stored, eager, settings)
    output = queries.new_empty(*queries.shape[:2], stored[1].shape[-1])
    for group in groups:
        places = beside(group.place_index, queries)
        output[places] = _attend(group, queries[places], stored, eager, settings)
    return output


def _attend(
    group: Group, queries: Tensor, stored: list[Tensor], eager: bool, settings: Mapping[str, Any]
) -> Tensor:
    """`queries` and the result are (token, head, width)."""
    tokens, heads, width = queries.shape
    window, softcap, sinks = (settings.get(name) for name in ("sliding_window", "softcap", "s_aux"))
    scale = settings.get("scaling") or width**-0.5
    keys, values = (group.read(part, window) for part in stored)
    queries, written_out = queries.to(keys.dtype), eager or softcap or sinks is not None
    # With few queries, heads that share keys go as the queries of one head, so that the keys are read once.
    folds = group.query_count <= MOST_DRAFTED + 1 and group.bias is None and not written_out
    mask = group.mask(window, keys.dtype, repeats=heads // keys.shape[1] if folds else 1)
    mask = None if mask is None else mask.to(queries.device)
    if folds and group.query_count == 1:
        folded = queries.reshape(group.size, keys.shape[1], -1, width)
        return _sdpa(folded, keys, values, mask, scale).reshape(tokens, heads, -1)
    queries = queries.view(group.size, -1, heads, width).transpose(1, 2)
    if written_out:
        output = _written_out(queries * scale, keys, values, mask, softcap, sinks)
    elif folds:
        folded = queries.reshape(group.size, keys.shape[1], -1, width)
        output = _sdpa(folded, keys, values, mask, scale).reshape(group.size, heads, group.query_count, -1)
    else:
        output = _sdpa(queries, keys, values, mask, scale)
    return output.transpose(1, 2).reshape(tokens, heads, -1)


def _sdpa(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    _, heads, count, _ = queries.shape
    on_cpu = keys.is_cpu
    if not on_cpu and (sharing := heads // keys.shape[1]) > 1:
        # With a mask, SDPA's own way of sharing keys falls back to its slowest kernel on CUDA.
        keys, values = keys.repeat_interleave(sharing, 1), values.repeat_interleave(sharing, 1)
    if on_cpu and count == 1 and keys.dtype != torch.float32:
        queries = queries.expand(-1, -1, 2, -1)  # the 16-bit kernel for one query is up to 4 times slower
    output = torch.nn.functional.scaled_dot_product_attention(
        queries, keys, values, mask, scale=scale, enable_gqa=keys.shape[1] != heads
    )
    return output if output.shape[2] == count else output[:, :, :count]


def _written_out(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    softcap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """For what SDPA cannot do: Gemma 2 caps its scores, and gpt-oss gives each head a key with no value."""
    readers, heads, count, width = queries.shape
    folded = (readers, keys.shape[1], -1)
    scores = (queries.reshape(*folded, width) @ keys.mT).view(readers, heads, count, -1).float()
    if softcap:
        scores = torch.tanh(scores / softcap) * softcap
    if mask is not None:
        scores = scores + mask
    if sinks is not None:
        scores = torch.cat([scores, sinks.float().view(1, -1, 1, 1).expand(readers, -1, count, 1)], dim=-1)
    weights = scores.softmax(dim=-1)[..., : keys.shape[2]].to(values.dtype)
    return (weights.reshape(*folded, keys.shape[2]) @ values).view(readers, heads, count, -1)
