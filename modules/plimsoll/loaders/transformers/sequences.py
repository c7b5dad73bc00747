"""A transformers model as a Model, with a cache for each sequence."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from plimsoll.loaders.heavy import LoadReport, Logits, Scores, Step, Tokenizer


class TorchLogits:
    def __init__(self, row: Any) -> None:
        self._row = row

    def best(self) -> tuple[int, float]:
        value, token = self._row.max(dim=0)
        return int(token), float(value)

    def all(self) -> Scores:
        values: Scores = self._row.to("cpu", torch.float32, copy=True).numpy()
        return values


class TorchSequences:
    def __init__(self, model: Any, tokenizer: Tokenizer, report: LoadReport) -> None:
        self.report = report
        self.tokenizer = tokenizer
        self.vocabulary_size: int = model.config.get_text_config().vocab_size
        self._model = model
        self._caches: dict[int, Any] = {}
        self._lengths = [0] * report.options.n_seq
        self.always_rewinds = all(
            type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers
        )
        # Some recurrent layers drop their state when they get several tokens on top of it.
        self._one_at_a_time = any(DynamicCache(config=model.config).is_linear)

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        rows = [(step, self._run(step)) for step in steps]
        if self._model.device.type != "cpu":
            torch.accelerator.synchronize()  # or a GPU's work would escape the timing of chunks
        return [TorchLogits(row) for step, row in rows if step.wants_logits]

    def rewind(self, seq: int, keep: int) -> bool:
        if not all(map(_can_crop, self._caches[seq].layers)):
            return False
        self._caches[seq].crop(keep - self._lengths[seq])
        self._lengths[seq] = keep
        return True

    def snapshot(self, seq: int) -> object:
        return copy.deepcopy(self._caches[seq])

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        self._caches[seq] = copy.deepcopy(snapshot)
        self._lengths[seq] = keep

    def fork(self, source: int, target: int) -> None:
        if source in self._caches:
            self._caches[target] = copy.deepcopy(self._caches[source])
        self._lengths[target] = self._lengths[source]

    def drop(self, seq: int) -> None:
        self._caches.pop(seq, None)
        self._lengths[seq] = 0

    def _run(self, step: Step) -> Any:
        if step.seq not in self._caches:
            self._caches[step.seq] = DynamicCache(config=self._model.config)
        singly = self._one_at_a_time and self._lengths[step.seq]
        for tokens in [[token] for token in step.tokens] if singly else [list(step.tokens)]:
            with torch.inference_mode():
                output = self._model(
                    input_ids=torch.tensor([tokens], device=self._model.device),
                    cache=self._caches[step.seq],
                    use_cache=True,
                    logits_to_keep=1,
                )
        self._lengths[step.seq] += len(step.tokens)
        return output.logits[0, -1]


def _can_crop(layer: Any) -> bool:
    if type(layer) is DynamicSlidingWindowLayer:
        return bool(layer.get_seq_length() < layer.sliding_window)
    return type(layer) is DynamicLayer
