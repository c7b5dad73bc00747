"""The decoder of an encoder-decoder model on a packed row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import BaseModelOutput

from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers.caches import Network, Tensor
from plimsoll.loaders.transformers.devices import input_device
from plimsoll.loaders.transformers.packed.attention import Reading, Row, install
from plimsoll.loaders.transformers.packed.groups import Reader, make_groups
from plimsoll.loaders.transformers.packed.layout import Layout, keep_wanted, lay_out
from plimsoll.loaders.transformers.packed.pool import Pool

_MOST_ENCODED_AT_ONCE = 2048


class PackedDecoder:
    """Sources have a pool of their own, so the beams of a request read one copy of theirs, in one call."""

    def __init__(self, model: Network, capacity: int, eager: bool) -> None:
        install(model)
        self._model = model
        self._device = input_device(model)
        self._eager = eager
        self._own, self._sources = Pool(capacity), Pool(capacity // 2)
        modules = dict(model.get_decoder().named_modules())
        self._cross_attention = frozenset(
            module for name, module in modules.items() if name.endswith(("EncDecAttention", "encoder_attn"))
        )
        self._relative_positions = modules.get("block.0.layer.0.SelfAttention")
        self._layout: Layout | None = None
        if "embed_positions" in modules:
            modules["embed_positions"].register_forward_pre_hook(self._give_positions, with_kwargs=True)
        model.get_output_embeddings().register_forward_pre_hook(self._keep_wanted)

    def run(self, steps: Sequence[Step], sources: Mapping[int, Sequence[int]]) -> Tensor | None:
        table = self._sources.table
        fresh = {step.seq: sources[step.seq] for step in steps if not len(table.cells(step.seq))}
        states = self._encode(list(fresh.values()))
        new_cells = [table.extend(seq, len(source)) for seq, source in fresh.items()]
        self._layout = layout = lay_out(steps, self._own, self._device)
        if self._relative_positions:
            self._add_relative_bias(layout.reading)
        source_reading = Reading(
            self._sources,
            torch.from_numpy(np.concatenate(new_cells)).to(self._device) if fresh else None,
            make_groups(self._source_readers(steps, layout), causal=False, device=self._device),
        )
        output = self._model(
            decoder_input_ids=layout.tokens,
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            use_cache=False,
            packed_row=Row(layout.reading, self._eager, source_reading, self._cross_attention),
        )
        return output.logits[0]

    def cut(self, seq: int, keep: int) -> None:
        self._own.table.cut(seq, keep)

    def fork(self, source: int, target: int) -> None:
        self._own.table.fork(source, target)
        self._sources.table.fork(source, target)

    def drop(self, seq: int) -> None:
        self._own.table.cut(seq, 0)
        self._sources.table.cut(seq, 0)

    def _encode(self, sources: list[Sequence[int]]) -> Tensor:
        """Their states end to end. With none, one blank state: the decoder will not run without any."""
        if not sources:
            return torch.zeros(1, 1, self._model.config.d_model, dtype=self._model.dtype, device=self._device)
        states: dict[int, Tensor] = {}
        waiting = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
        while waiting:
            longest = len(sources[waiting[0]])
            alike = [index for index in waiting if longest <= 1.5 * len(sources[index]) + 4]
            batch = alike[: max(1, _MOST_ENCODED_AT_ONCE // longest)]
            del waiting[: len(batch)]
            states.update(zip(batch, self._encode_padded([sources[index] for index in batch]), strict=True))
        return torch.cat([states[index] for index in range(len(sources))])[None]

    def _encode_padded(self, sources: list[Sequence[int]]) -> list[Tensor]:
        lengths = [len(source) for source in sources]
        tokens = [[*source, *[0] * (max(lengths) - len(source))] for source in sources]
        mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None, None, None]
        output = self._model.get_encoder()(
            input_ids=torch.tensor(tokens, device=self._device), attention_mask=mask.to(self._device)
        )
        return [row[:length] for row, length in zip(output.last_hidden_state, lengths, strict=True)]

    def _source_readers(self, steps: Sequence[Step], layout: Layout) -> list[Reader]:
        queries: dict[int, list[int]] = defaultdict(list)
        cells = {}
        for step, places in zip(steps, layout.places, strict=True):
            held = self._sources.table.cells(step.seq)
            cells[int(held[0])] = held
            queries[int(held[0])] += places
        return [Reader(queries[first], cells[first]) for first in cells]

    def _add_relative_bias(self, reading: Reading) -> None:
        assert self._relative_positions
        for group in reading.groups:
            length = group.distances.shape[-1]
            of_last = self._relative_positions.compute_bias(1, length, self._device, length - 1)
            by_distance = of_last[0, :, 0].flip(-1).to(self._device)
            group.bias = by_distance[:, group.distances.clamp(min=0)].transpose(0, 1)

    def _give_positions(
        self, module: Network, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """BART and its kin take no positions, and would number the row from its start."""
        assert self._layout
        return arguments, keywords | {"position_ids": self._layout.positions}

    def _keep_wanted(self, module: Network, arguments: tuple[Tensor]) -> tuple[Tensor]:
        """These models have no `logits_to_keep`."""
        assert self._layout
        return (keep_wanted(arguments[0], self._layout),)
