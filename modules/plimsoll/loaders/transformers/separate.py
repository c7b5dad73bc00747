"""The general way to run a model: transformers' own cache for each sequence."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import (
    DummyLayer,
    DynamicCache,
    DynamicLayer,
    DynamicSlidingWindowLayer,
    LinearAttentionLayer,
)

from plimsoll.loaders.flat_state import misfit
from plimsoll.loaders.heavy import State, Step
from plimsoll.loaders.sight import Positions
from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.cache_copies import copy_cache, restored, take_snapshot
from plimsoll.loaders.transformers.cache_states import adopted_cache, can_be_saved, export_cache
from plimsoll.loaders.transformers.caches import Network, Tensor
from plimsoll.loaders.transformers.devices import input_device, no_logits

# Recording keeps a whole state for each token.
_MOST_RECORDED = 16


class SeparateCaches:
    def __init__(self, model: Network) -> None:
        self._model = model
        self._device = input_device(model)
        self._caches: dict[int, DynamicCache] = {}
        self._lengths: dict[int, int] = {}
        self._positions = Positions()
        self._parameters = inspect.signature(model.forward).parameters
        self._empty = DynamicCache(config=model.config)
        family, layers = model.config.get_text_config().model_type, self._empty.layers
        self.always_rewinds = all(type(layer) in (DynamicLayer, DummyLayer) for layer in layers)
        self.checks_drafts = self.always_rewinds
        self.forks_copy = any(isinstance(layer, DynamicLayer) for layer in layers)
        self._pattern: DynamicCache | None = None
        self._stacks = self.always_rewinds and family in families.STACKED | families.PACKED
        # A recurrent family that is not listed may keep a part of its state elsewhere.
        listed = family in families.PACKED | families.CONTINUES | families.CONTINUES_WHEN_RECORDING
        self._saves = (self.always_rewinds or listed) and can_be_saved(self._empty)
        self._records = family in families.CONTINUES_WHEN_RECORDING
        self._one_at_a_time = family not in families.CONTINUES and any(
            isinstance(layer, LinearAttentionLayer) for layer in layers
        )

    def run(self, steps: Sequence[Step]) -> Tensor | None:
        decoding = [
            step for step in steps if step.wants_logits and len(step.tokens) == 1 and step.seq in self._caches
        ]
        rows = self._run_stacked(decoding) if self._stacks and len(decoding) > 1 else {}
        rows |= {step.seq: self._run_alone(step) for step in steps if step.seq not in rows}
        wanted = [rows[step.seq] for step in steps if step.wants_logits]
        return torch.cat(wanted) if wanted else None

    def length(self, seq: int) -> int:
        return self._lengths.get(seq, 0)

    def read_block(self, seq: int, tokens: Sequence[int], positions: Tensor, inputs: dict[str, Any]) -> None:
        """Part of a picture. Its `positions` count from 0."""
        if seq not in self._caches:
            self._caches[seq], self._lengths[seq] = copy.deepcopy(self._empty), 0
        start = self._lengths[seq]
        self._call([tokens], self._caches[seq], positions + self._positions.of(seq, start), 0, **inputs)
        self._lengths[seq] += len(tokens)
        self._positions.add_block(seq, start, len(tokens), int(positions.max()) + 1)

    def rewind(self, seq: int, keep: int) -> bool:
        layers = [layer for layer in self._caches[seq].layers if type(layer) is not DummyLayer]
        if not all(map(_can_crop, layers)):
            return False
        for layer in layers:
            if layer.is_initialized:
                layer.crop(keep - self._lengths[seq])
        self._lengths[seq] = keep
        self._positions.cut(seq, keep)
        return True

    def snapshot(self, seq: int) -> object:
        return take_snapshot(self._caches[seq])

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        self._caches[seq] = restored(snapshot, self._caches[seq], keep)
        self._lengths[seq] = keep
        self._positions.cut(seq, keep)

    def export(self, seq: int) -> State | None:
        if not self._saves or seq not in self._caches or not self._positions.are_plain(seq):
            return None
        return export_cache(self._caches[seq], self._lengths[seq])

    def adopt(self, seq: int, length: int, state: State) -> None:
        if not self._saves:
            raise misfit()
        if self._pattern is None:  # only a pass shows the shape, type and device of each layer
            self._run_alone(Step(seq, [0], False))
            self._pattern = self._caches[seq]
            self.drop(seq)
        self._caches[seq], self._lengths[seq] = adopted_cache(self._pattern, length, state), length

    def fork(self, source: int, target: int) -> None:
        if source in self._caches:
            self._caches[target] = copy_cache(self._caches[source])
            self._lengths[target] = self._lengths[source]
            self._positions.fork(source, target)

    def drop(self, seq: int) -> None:
        self._caches.pop(seq, None)
        self._lengths.pop(seq, None)
        self._positions.cut(seq, 0)

    def _run_alone(self, step: Step) -> Tensor | None:
        size = len(step.tokens)
        if step.seq not in self._caches:
            self._caches[step.seq], self._lengths[step.seq] = copy.deepcopy(self._empty), 0
        elif self._one_at_a_time:
            size = _MOST_RECORDED if self._records else 1
        for start in range(0, len(step.tokens), size):
            is_last = start + size >= len(step.tokens)
            logits = self._feed(step.seq, step.tokens[start : start + size], step.outputs if is_last else 0)
        return logits[0, -step.outputs :] if step.wants_logits else None

    def _feed(self, seq: int, tokens: Sequence[int], outputs: int) -> Tensor:
        cache, length = self._caches[seq], self._lengths[seq]
        recording = self._records and length and len(tokens) > 1
        recorders = [layer for layer in cache.layers if recording and isinstance(layer, LinearAttentionLayer)]
        for layer in recorders:
            layer.activate_past_recording(recurrent_states_to_keep=len(tokens))
        positions = self._positions.of(seq, length) + torch.arange(len(tokens))[None]
        logits = self._call([tokens], cache, positions, outputs)
        for layer in recorders:
            layer.crop(0)
            layer.record_past = False
            # What is left is a view, which would keep the whole recording.
            layer.conv_states = {at: state.clone() for at, state in layer.conv_states.items()}
        self._lengths[seq] += len(tokens)
        return logits

    def _run_stacked(self, steps: Sequence[Step]) -> dict[int, Tensor | None]:
        """One token each, on the caches padded at the left to one length."""
        caches = [self._caches[step.seq] for step in steps]
        lengths = torch.tensor([self._lengths[step.seq] for step in steps])
        paddings = lengths.max() - lengths
        stack = copy_cache(caches[0])
        used = [index for index, layer in enumerate(stack.layers) if type(layer) is DynamicLayer]
        for index in used:
            stack.layers[index].keys = _stack([cache.layers[index].keys for cache in caches])
            stack.layers[index].values = _stack([cache.layers[index].values for cache in caches])
        mask = (torch.arange(int(lengths.max()) + 1) >= paddings[:, None]).long().to(self._device)
        positions = torch.tensor([[self._positions.of(step.seq, self._lengths[step.seq])] for step in steps])
        logits = self._call([step.tokens for step in steps], stack, positions, 1, attention_mask=mask)
        for row, (step, cache) in enumerate(zip(steps, caches, strict=True)):
            self._lengths[step.seq] += 1
            for index in used:
                # Appended, since a view would keep every row of the stack alive.
                layer = stack.layers[index]
                cache.layers[index].update(layer.keys[row, None, :, -1:], layer.values[row, None, :, -1:])
        return {step.seq: logits[row, -1:] for row, step in enumerate(steps)}

    def _call(
        self,
        tokens: Sequence[Sequence[int]],
        cache: DynamicCache,
        positions: Tensor,
        outputs: int,
        **inputs: Any,
    ) -> Tensor:
        if "logits_to_keep" in self._parameters:
            inputs["logits_to_keep"] = outputs or no_logits(self._device)
        if "position_ids" in self._parameters:
            inputs["position_ids"] = positions.to(self._device)
        ids = torch.tensor(tokens, device=self._device)
        return self._model(input_ids=ids, cache=cache, use_cache=True, **inputs).logits


def _stack(parts: list[Tensor]) -> Tensor:
    longest = max(part.shape[-2] for part in parts)
    return torch.cat([torch.nn.functional.pad(part, (0, 0, longest - part.shape[-2], 0)) for part in parts])


def _can_crop(layer: Any) -> bool:
    if type(layer) is DynamicSlidingWindowLayer:
        return bool(layer.get_seq_length() < layer.sliding_window)
    return type(layer) is DynamicLayer
