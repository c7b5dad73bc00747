"""An mlx-lm network as a Model, with a cache for each sequence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import mlx.core as mx

from plimsoll.loaders.device_logits import DeviceLogits
from plimsoll.loaders.heavy import LoadReport, Logits, State, Step, Tokenizer
from plimsoll.loaders.mlx import batching, caches, head_start, trials
from plimsoll.loaders.mlx.cache_states import adopted_cache, export_cache
from plimsoll.loaders.mlx.caches import Cache
from plimsoll.loaders.mlx.limits import CACHE_STEP
from plimsoll.loaders.mlx.logits import MlxRows


class MlxSequences:
    def __init__(self, network: Any, empty: Cache, tokenizer: Tokenizer, report: LoadReport) -> None:
        self.tokenizer = tokenizer
        self.vocabulary_size = trials.vocabulary_size(network, empty)
        self.always_rewinds = all(map(caches.keeps_every_token, caches.leaves(empty)))
        self.report = replace(report, checks_drafts=self.always_rewinds, forks_copy=caches.holds_keys(empty))
        batching.route_attention(network)
        self.batches = trials.can_batch(network, empty)
        self.gives_heads = mx.default_device().type == mx.gpu
        self._network = network
        self._empty = empty
        self._caches: dict[int, Cache] = {}
        self._lengths = [0] * report.options.n_seq

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        for step in steps:
            if step.seq not in self._caches:
                self._caches[step.seq] = caches.duplicate(self._empty)
            self._lengths[step.seq] += len(step.tokens)
            if chunk := step.tokens[: len(step.tokens) - step.outputs]:
                self._read(self._caches[step.seq], chunk)
            elif self._lengths[step.seq] % CACHE_STEP < len(step.tokens):
                mx.clear_cache()
        writing = [step for step in steps if step.wants_logits]
        together = [step for step in writing if self.batches and not step.drafted]
        outputs = self._write(together) if together else {}
        for step in writing:
            if step.seq not in outputs:
                outputs |= self._write([step])
        return [logits for step in writing for logits in outputs[step.seq]]

    def rewind(self, seq: int, keep: int) -> bool:
        layers = list(caches.leaves(self._caches[seq]))
        if not all(map(caches.can_cut, layers)):
            return False
        for layer in layers:
            caches.cut(layer, self._lengths[seq] - keep)
        self._lengths[seq] = keep
        return True

    def snapshot(self, seq: int) -> object:
        """Leaves out the layers that keep every token: they are the large ones, and can be cut."""
        return [
            None if caches.keeps_every_token(layer) else caches.duplicate([layer])[0]
            for layer in caches.leaves(self._caches[seq])
        ]

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        assert isinstance(snapshot, list)
        for layer, saved in zip(caches.leaves(self._caches[seq]), snapshot, strict=True):
            if saved is None:
                caches.cut(layer, self._lengths[seq] - keep)
            else:
                layer.__dict__ = vars(caches.duplicate([saved])[0])
        self._lengths[seq] = keep

    def export(self, seq: int) -> State | None:
        cache = self._caches.get(seq)
        return None if cache is None else export_cache(cache, self._pattern, self._lengths[seq])

    def adopt(self, seq: int, length: int, state: State) -> None:
        self._caches[seq], self._lengths[seq] = adopted_cache(self._pattern, length, state), length

    def fork(self, source: int, target: int) -> None:
        if source in self._caches:
            self._caches[target] = caches.duplicate(self._caches[source])
        self._lengths[target] = self._lengths[source]

    def drop(self, seq: int) -> None:
        self._caches.pop(seq, None)
        self._lengths[seq] = 0

    @cached_property
    def _pattern(self) -> Cache:
        return trials.pattern(self._network, self._empty)

    def _read(self, cache: Cache, tokens: Sequence[int]) -> None:
        """Only the cache is evaluated, so the logits never are. It waits, as chunks are sized by time."""
        self._network(mx.array([list(tokens)]), cache=cache)
        caches.detach_states(cache)
        mx.eval(caches.arrays(cache))
        mx.clear_cache()  # the buffers that a cache has outgrown would never be of use again

    def _write(self, steps: Sequence[Step]) -> dict[int, list[Logits]]:
        """Starts the work and does not wait for it. The steps have equally many outputs."""
        width = steps[0].outputs
        rows = [self._caches[step.seq] for step in steps]
        cache = rows[0] if len(rows) == 1 else batching.together(rows)
        tokens = mx.array([list(step.tokens[-width:]) for step in steps])
        with head_start.marked(cache):
            values = self._network(tokens, cache=cache).reshape(len(steps) * width, -1)
        logits = MlxRows(values, self.gives_heads)
        # The logits depend on all of an attention cache. Other states would be left as a growing graph.
        states = [] if self.batches else [caches.arrays(row) for row in rows]
        mx.async_eval(logits.arrays, states)
        return {
            step.seq: [DeviceLogits(logits, row * width + index) for index in range(width)]
            for row, step in enumerate(steps)
        }
