"""Sequences that are a source, END_OF_SOURCE, and then the decoder's tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import torch
from transformers.cache_utils import DynamicCache, EncoderDecoderCache

from plimsoll.loaders.heavy import END_OF_SOURCE, Step
from plimsoll.loaders.transformers.cache_copies import copy_cache
from plimsoll.loaders.transformers.caches import AlwaysRewinding, Network, Tensor
from plimsoll.loaders.transformers.devices import input_device


class Decoder(Protocol):
    def run(self, steps: Sequence[Step], sources: Mapping[int, Sequence[int]]) -> Tensor | None:
        """The steps hold the decoder's tokens only. It encodes a source when it first needs it."""

    def cut(self, seq: int, keep: int) -> None:
        """Keeps the encoded source, and so many of the decoder's tokens."""

    def fork(self, source: int, target: int) -> None: ...

    def drop(self, seq: int) -> None: ...


class EncoderDecoderCaches(AlwaysRewinding):
    """An encoder looks both ways, so a source is only collected until it is whole."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._unfinished: dict[int, tuple[int, ...]] = {}
        self._sources: dict[int, tuple[int, ...]] = {}

    def run(self, steps: Sequence[Step]) -> Tensor | None:
        for_decoder = [rest for step in steps if (rest := self._take_source(step)).tokens]
        return self._decoder.run(for_decoder, self._sources) if for_decoder else None

    def rewind(self, seq: int, keep: int) -> bool:
        if seq in self._sources and keep > len(self._sources[seq]):
            self._decoder.cut(seq, keep - len(self._sources[seq]) - 1)
        else:
            kept = self._sources.get(seq, self._unfinished.get(seq, ()))[:keep]
            self.drop(seq)
            self._unfinished[seq] = kept
        return True

    def fork(self, source: int, target: int) -> None:
        for held in (self._unfinished, self._sources):
            if source in held:
                held[target] = held[source]
        self._decoder.fork(source, target)

    def drop(self, seq: int) -> None:
        self._unfinished.pop(seq, None)
        self._sources.pop(seq, None)
        self._decoder.drop(seq)

    def _take_source(self, step: Step) -> Step:
        """What is left of the step for the decoder."""
        if step.seq in self._sources:
            return step
        tokens = (*self._unfinished.pop(step.seq, ()), *step.tokens)
        if END_OF_SOURCE not in tokens:
            self._unfinished[step.seq] = tokens
            return replace(step, tokens=())
        end = tokens.index(END_OF_SOURCE)
        self._sources[step.seq] = tokens[:end]
        return replace(step, tokens=tokens[end + 1 :])


class DecoderInTurn:
    """For families that cannot be packed: transformers' own cache for each sequence."""

    def __init__(self, model: Network) -> None:
        self._model = model
        self._device = input_device(model)
        self._encoded: dict[int, object] = {}
        self._caches: dict[int, EncoderDecoderCache] = {}

    def run(self, steps: Sequence[Step], sources: Mapping[int, Sequence[int]]) -> Tensor | None:
        rows = []
        for step in steps:
            source = torch.tensor([sources[step.seq]], device=self._device)
            mask = torch.ones_like(source)
            if step.seq not in self._caches:
                self._encoded[step.seq] = self._model.get_encoder()(input_ids=source, attention_mask=mask)
                # Without a config every layer keeps all its tokens, so that any of them can be cut.
                self._caches[step.seq] = EncoderDecoderCache(DynamicCache(), DynamicCache())
            output = self._model(
                decoder_input_ids=torch.tensor([step.tokens], device=self._device),
                encoder_outputs=self._encoded[step.seq],
                attention_mask=mask,
                cache=self._caches[step.seq],
                use_cache=True,
            )
            if step.wants_logits:
                rows.append(output.logits[0, -1])
        return torch.stack(rows) if rows else None

    def cut(self, seq: int, keep: int) -> None:
        if seq in self._caches:
            self._caches[seq].crop(keep - self._caches[seq].get_seq_length())

    def fork(self, source: int, target: int) -> None:
        if source in self._caches:
            cache = self._caches[source]
            self._encoded[target] = self._encoded[source]
            self._caches[target] = EncoderDecoderCache(
                copy_cache(cache.self_attention_cache), copy_cache(cache.cross_attention_cache)
            )

    def drop(self, seq: int) -> None:
        self._encoded.pop(seq, None)
        self._caches.pop(seq, None)
