"""The last resort, for models whose state cannot be kept apart for each sequence: no cache at all."""

from collections.abc import Sequence

import torch

from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers.caches import AlwaysRewinding, Network, Tensor
from plimsoll.loaders.transformers.devices import input_device


class Rereading(AlwaysRewinding):
    def __init__(self, model: Network) -> None:
        self._model = model
        self._device = input_device(model)
        self._tokens: dict[int, tuple[int, ...]] = {}

    def run(self, steps: Sequence[Step]) -> Tensor | None:
        for step in steps:
            self._tokens[step.seq] = (*self._tokens.get(step.seq, ()), *step.tokens)
        rows = [self._read(self._tokens[step.seq]) for step in steps if step.wants_logits]
        return torch.stack(rows) if rows else None

    def rewind(self, seq: int, keep: int) -> bool:
        self._tokens[seq] = self._tokens[seq][:keep]
        return True

    def fork(self, source: int, target: int) -> None:
        self._tokens[target] = self._tokens.get(source, ())

    def drop(self, seq: int) -> None:
        self._tokens.pop(seq, None)

    def _read(self, tokens: Sequence[int]) -> Tensor:
        ids = torch.tensor([tokens], device=self._device)
        return self._model(input_ids=ids, use_cache=False, logits_to_keep=1).logits[0, -1]
